package manager_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestWaitersCostNoHolderItsLock(t *testing.T) {
	slow(t)
	overload{lease: 4 * time.Second, roundTrip: 200 * time.Millisecond, held: 100, callers: 3000}.waiters(t)
}

func TestAWaitThatEndsUnsentIsWordedAsOverload(t *testing.T) {
	_, proxy := proxied(t)
	m := warm(t, open(t, manager.Config{Timeout: never}, proxy.URL()))
	proxy.Silence() // a link that carries nothing, and has not failed
	defer proxy.Heal()
	names := 0
	eventually(t, "the flights are all taken", func() bool {
		names++
		_, err := m.Lock(t.Context(), strconv.Itoa(names), manager.WithWait(20*time.Millisecond))
		return errors.Is(err, manager.ErrUnavailable) && strings.Contains(err.Error(), "overload")
	})
}

// The link is slow enough for renewals to fill every flight, and the server is far from busy.
func TestRenewalsShutOutNoNewLock(t *testing.T) {
	slow(t)
	simulate(t, func(t *testing.T, w *world) {
		const lease = 3 * time.Second
		w.roundTrip = 200 * time.Millisecond
		m := reachable(t, w.open(manager.Config{Lease: lease}))
		for i := range 100 {
			goLock(t.Context(), m, "held"+strconv.Itoa(i))
			time.Sleep(lease / 3 / 100) // so that their renewals come evenly
		}
		time.Sleep(lease)
		for i := range 10 {
			require.LessOrEqual(t, timed(func() { lock(t, m, "free"+strconv.Itoa(i)) }), 2*w.roundTrip)
		}
		require.Zero(t, m.Stats().Lost)
	})
}
