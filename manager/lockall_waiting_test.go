package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestLockAllKeepsAFixedLeaseAliveWhileItWaits(t *testing.T) {
	t.Parallel()
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		lock(t, b, "y", manager.WithFixedLease(3*time.Second))
		h := granted(t, goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithFixedLease(time.Second)))
		requireEnds(t, h.Context(), manager.ErrLost) // and no longer
	})
}

// Were the names tried together, each of two such calls could get some, and neither win.
func TestLockAllThatWillNotWaitTriesNoNameAfterATakenOne(t *testing.T) {
	t.Parallel()
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		lock(t, b, "x")
		before := a.Stats().RedisGrants
		requireOnly(t, errorOf(a.LockAll(t.Context(), []string{"x", "y"}, manager.WithWait(0))), manager.ErrNotAcquired)
		require.Equal(t, before, a.Stats().RedisGrants)
	})
}

func TestLockAllKeepsToItsWaitWhileItStartsTheLeases(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		time.AfterFunc(3*roundTrip/2, func() { w.cutOff(m, 5*time.Second) }) // after the grants
		require.Less(t, timed(func() {
			_, err := m.LockAll(t.Context(), []string{"x", "y"}, manager.WithFixedLease(time.Second), manager.WithWait(200*time.Millisecond))
			requireOnly(t, err, manager.ErrUnavailable)
		}), 300*time.Millisecond)
		time.Sleep(5 * time.Second)
	})
}

func TestDetachedLockAllStopsWaitingWhenItLosesAName(t *testing.T) {
	t.Parallel()
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		lock(t, b, "y")
		waiter := goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithDetached())
		time.Sleep(10 * roundTrip)
		require.NoError(t, errorOf(b.ForceUnlock(t.Context(), "x")))
		requireOnly(t, receive(t, waiter).err, manager.ErrLost)
	})
}
