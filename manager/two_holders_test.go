package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestRedlockRestoresAKeyForAsLongAsItsHolderCountsOn(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	a := open(t, manager.Config{Lease: 3 * time.Second}, servers.URLs()...)
	holds := map[string]*manager.Hold{"written": lock(t, a, "written")}
	holds["read"] = lock(t, a, "read", manager.WithShared())
	for name, h := range holds {
		awaitKey(t, servers, name, 1)
		require.NoError(t, h.Extend(t.Context(), never))
	}
	for _, server := range servers {
		require.NoError(t, server.Restart())
		for name := range holds {
			awaitKey(t, servers, name, 1)
			require.Greater(t, number(t, server, "PTTL", name), int((never - time.Minute).Milliseconds()))
		}
	}
	for _, h := range holds {
		require.NoError(t, h.Unlock())
	}
}

func TestGrantThatWasRemovedOnItsWayStartsNoHold(t *testing.T) {
	t.Parallel()
	primary, _, link := replicated(t)
	a := warm(t, open(t, manager.Config{Replicas: 1, Timeout: never}, primary.URL()))
	b := open(t, manager.Config{}, primary.URL())
	link.Silence()
	slow := goLock(t.Context(), a, "job")
	eventually(t, "the grant waits for the replica", func() bool { return number(t, primary, "EXISTS", "job") == 1 })
	forceUnlock(t, a, "job")
	h := lock(t, b, "job")

	link.Heal()
	eventually(t, "the reply has come", func() bool { return len(slow) > 0 || status(t, b, "job").WaitingProcesses > 0 })
	require.Empty(t, slow, "two holders")
	require.NoError(t, h.Unlock())
	granted(t, slow)
}

func TestWaiterThatSleptThroughItsTurnQueuesAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := manager.Config{Timeout: time.Minute}
		a, b, c := w.open(cfg), w.open(cfg), w.open(cfg)
		h := lock(t, a, "job")
		sleeper, next := w.queueUp(b, "job"), w.queueUp(c, "job")
		w.cutOff(b, 3*time.Second)
		require.NoError(t, h.Unlock())
		require.Contains(t, status(t, a, "job").Owner, b.Stats().Process, "the key was handed over")
		h = granted(t, next)

		time.Sleep(5 * time.Second)
		require.Empty(t, sleeper, "two holders")
		require.NoError(t, h.Unlock())
		granted(t, sleeper)
	})
}

func TestHeirThatCannotCheckInIsToldBeforeTheNextGetsIn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, a, "job")
		waiter := w.queueUp(b, "job")
		time.Sleep(300 * time.Millisecond) // its place ages
		require.NoError(t, h.Unlock())
		heir := granted(t, waiter)
		w.cutOff(b, time.Minute)

		require.GreaterOrEqual(t, timed(func() { requireEnds(t, heir.Context(), manager.ErrLost) }), time.Second/2, "half of Recheck")
		require.True(t, w.Exists("job"))
		require.Less(t, timed(func() { lock(t, a, "job") }), 5*roundTrip)
	})
}
