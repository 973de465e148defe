package manager_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// shard makes the server pass for a proxy, which is sent one name a call. The
// function that it returns says which keys are on a shard that is down.
func (w *world) shard() (down func(keys ...string)) {
	var lost atomic.Pointer[[]string]
	lost.Store(new([]string))
	isLost := func(arg string) bool { return slices.Contains(*lost.Load(), arg) }
	w.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		switch {
		case command == "HELLO", command == "INFO":
			peer.WriteError("ERR unknown command '" + command + "'")
		case slices.ContainsFunc(args, isLost):
			peer.WriteError("LOADING this shard is down")
		default:
			return false
		}
		return true
	})
	return func(keys ...string) { lost.Store(&keys) }
}

func TestPoolNameThatCannotBeReachedCountsAsTaken(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		down := w.shard()
		m, names := w.open(manager.Config{}), poolOf(3)
		down(names[:2]...)
		require.Equal(t, names[2], lockAny(t, m, names, manager.WithWait(0)).Name())
		requirePoolTaken(t, m, names)
		requireOnly(t, errorOf(m.LockAny(t.Context(), names[:2], manager.WithWait(0))), manager.ErrUnavailable)

		waiter := w.queueForAny(m, names)
		down(names[0])
		require.Equal(t, names[1], granted(t, waiter).Name())
	})
}

func TestPoolWithAShardAwayTakesASlowLookForNoOutage(t *testing.T) {
	// whileSlow returns the error of a wait that ends when Redis has been silent for d.
	whileSlow := func(w *world, m *manager.Manager, names []string, d time.Duration) error {
		const settling = 10 * roundTrip // as queueForAny takes
		waiter := w.queueForAny(m, names, manager.WithWait(settling+d))
		w.cutOff(m, d+roundTrip)
		err := receive(w.t, waiter).err
		time.Sleep(5 * time.Second)
		return err
	}
	simulate(t, func(t *testing.T, w *world) {
		down := w.shard()
		m, names := w.open(manager.Config{}), poolOf(3)
		w.occupy(names...)
		down(names[0])
		w.queueForAny(m, names) // keeps the pool open
		requireOnly(t, whileSlow(w, m, names, time.Second), manager.ErrNotAcquired)
		requireOnly(t, whileSlow(w, m, names, 3*time.Second), manager.ErrUnavailable)

		down()
		time.Sleep(time.Minute)
		requireOnly(t, whileSlow(w, m, names, time.Second), manager.ErrUnavailable)
	})
}

func TestPoolTurnstileThatCannotBeReachedIsPassed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		down := w.shard()
		owner, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(2)
		lockAny(t, owner, names)
		h := lockAny(t, owner, names)
		down(turnstileOf(names))
		first, second := w.queueForAny(m, names), w.queueForAny(m, names)
		require.Equal(t, 2+len(names), m.Stats().Waiters, "only the first queues for the names")
		unlockEach(t, h)
		unlockEach(t, granted(t, first))
		granted(t, second)
	})
}

// A waiter of Lock gives up on a shard after 30 s, and so do a pool's claims.
func TestPoolWaitOutlastsAShardThatIsAwayForLong(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		down := w.shard()
		m, names := w.open(manager.Config{Recheck: 4 * time.Second, Timeout: 16 * time.Second}), poolOf(2)
		w.occupy(names...)
		first, second := w.queueForAny(m, names), w.queueForAny(m, names)
		down(names[0], turnstileOf(names))
		time.Sleep(50 * time.Second)
		down()
		time.Sleep(5 * time.Second)
		require.Empty(t, first)
		require.Empty(t, second)
		require.Equal(t, 1, status(t, m, names[0]).WaitingProcesses, "the first queues for it again")
		w.Del(names[0])
		require.Equal(t, names[0], granted(t, first).Name())
	})
}
