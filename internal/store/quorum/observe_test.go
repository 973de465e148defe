package quorum

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

func TestAKeyIsTrackedOnlyWhileEveryServerTracksIt(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(3) })
	s, err := Open(group.URLs(), time.Minute, link.Config{Timeout: 2 * time.Second, KeepAlive: time.Hour, Logger: slog.Default()})
	require.NoError(t, err)
	defer s.Close()
	hints := make(chan bool, 100)
	defer s.Track("job", func(tracked bool) { hints <- tracked })()
	require.Equal(t, []bool{false, false, true}, []bool{<-hints, <-hints, <-hints})

	group[0].Kill()
	require.False(t, <-hints)
	require.NoError(t, group[1].Do("SET", "job", "").Error())
	require.False(t, <-hints)
}

func TestAStatusSaysForHowLongItHolds(t *testing.T) {
	held := func(stable time.Duration) store.Status {
		return store.Status{Owner: "a", TTL: time.Hour, Stable: stable}
	}
	status := groupSize(3).agree("job", []store.Status{held(time.Minute), {}, held(time.Second)})
	require.Equal(t, time.Second, status.Stable)
	require.False(t, status.Partial)
	require.True(t, groupSize(3).agree("job", []store.Status{{}, {}}).Partial)
}
