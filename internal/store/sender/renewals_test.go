package sender

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

func TestOnlyARenewalOutlastsItsFlightAndOnlyAsLongAsItsHold(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const timeout = time.Second
	proxy := redistest.NewProxy(t, redistest.NewServer(t).Addr())
	s := open(t, alone(proxy.Addr()), link.Config{Timeout: timeout})
	require.Equal(t, store.Done, submit(s, acquire("ok:long"), store.Arriving).outcome(t))
	long, short := renew("ok:long"), renew("ok:short")
	long.Valid = time.Hour
	short.Valid = time.Since(s.epoch) + 2*timeout // together counts from the epoch

	proxy.Silence()
	answers := together(t, s, acquire("ok:other"), short, long)
	require.ErrorIs(t, answers[0].wait(t), os.ErrDeadlineExceeded)
	require.ErrorIs(t, answers[1].wait(t), os.ErrDeadlineExceeded)
	require.GreaterOrEqual(t, time.Since(s.epoch), short.Valid)
	proxy.Heal()
	require.Equal(t, store.Done, answers[2].outcome(t))
}
