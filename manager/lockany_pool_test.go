package manager_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// occupy has another client hold the names, and tell nobody when it lets go.
func (w *world) occupy(names ...string) {
	for _, name := range names {
		w.HSet(name, "another client", "1")
		w.SetTTL(name, never)
	}
}

// queueForAny returns once the caller is waiting, and its process has nothing more to ask.
func (w *world) queueForAny(m *manager.Manager, names []string, opts ...manager.Option) <-chan attempt {
	c := goLockAny(w.t.Context(), m, names, opts...)
	time.Sleep(10 * w.roundTrip)
	return c
}

func TestPoolCallersShareTheNextLook(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(50)
		status(t, m, "loads the script")
		w.occupy(names...)
		before := m.Requests()
		crowd(200, 200, func(int) {
			assert.ErrorIs(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(0))), manager.ErrNotAcquired)
		})
		require.Less(t, m.Requests()-before, int64(4*len(names)))
	})
}

func TestPoolThatHasAFirstInLineIsNotReadWhole(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg, names := manager.Config{Recheck: never}, poolOf(70)
		a, b := w.open(cfg), w.open(cfg)
		w.occupy(names...)
		w.queueForAny(a, names)
		time.Sleep(time.Second)
		for _, m := range []*manager.Manager{a, b} {
			before := m.Requests()
			requirePoolTaken(t, m, names)
			require.Less(t, m.Requests()-before, int64(len(names)))
		}
	})
}

func TestPoolWaiterBehindAnotherProcessReadsLittle(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(40)
		granted(t, goLockAll(t.Context(), a, names))
		w.queueForAny(a, names)
		w.queueForAny(b, names)
		before := b.Requests()
		time.Sleep(2 * time.Second)
		require.Less(t, b.Requests()-before, int64(len(names)))
	})
}

func TestPoolRefusesNobodyByALookThatIsOlderThanItsUnlock(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		owner, names := w.open(manager.Config{}), poolOf(1)
		w.roundTrip = 5 * roundTrip
		m := w.open(manager.Config{})
		status(t, m, "loads the script")
		h := lockAny(t, owner, names)
		earlier := goLockAny(t.Context(), m, names, manager.WithWait(0))
		time.Sleep(time.Millisecond) // Redis has run its look, and the reply is on its way
		unlockEach(t, h)
		lockAny(t, m, names, manager.WithWait(0))
		requireOnly(t, receive(t, earlier).err, manager.ErrNotAcquired)
	})
}

func TestPoolDealsNoNameTwice(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(20)
		status(t, m, "loads the script")
		crowd(len(names), len(names), func(i int) {
			time.Sleep(time.Duration(i) * roundTrip / 4)
			took := timed(func() { assert.NoError(t, errorOf(m.LockAny(t.Context(), names))) })
			assert.LessOrEqual(t, took, 2*roundTrip, "it loses no race to a caller of its own process")
		})
	})
}

// The turnstile admits 12 callers a second here, and 25 come.
func TestPoolRecoversFromAFullMoment(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const gap, hold, stall = 2 * roundTrip, 10 * roundTrip, 30 * roundTrip
		names := poolOf(16)
		var managers []*manager.Manager
		for range 4 {
			managers = append(managers, w.open(manager.Config{}))
		}
		for _, m := range managers {
			w.cutOff(m, stall)
		}
		waits := make([]time.Duration, 100)
		var callers sync.WaitGroup
		for i := range waits {
			callers.Go(func() {
				var h *manager.Hold
				var err error
				waits[i] = timed(func() { h, err = managers[i%4].LockAny(t.Context(), names) })
				if assert.NoError(t, err) {
					time.Sleep(hold)
					assert.NoError(t, h.Unlock())
				}
			})
			time.Sleep(gap)
		}
		callers.Wait()
		last := slices.Sorted(slices.Values(waits[75:]))
		require.LessOrEqual(t, last[len(last)/2], 2*roundTrip, "%v", waits)
	})
}

func TestPoolWithEnoughFreeNamesHoldsNobodyUp(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stuck, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(9)
		status(t, m, "loads the script")
		lock(t, stuck, turnstileOf(names))
		require.Less(t, timed(func() {
			crowd(8, 8, func(int) { assert.NoError(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(0)))) })
		}), 10*roundTrip)
		requirePoolTaken(t, m, names) // the last is for the one that came first
	})
}

func TestPoolCountsASemaphoresPermitsAsFreeNames(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stuck, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(1)
		lock(t, stuck, turnstileOf(names))
		for range 3 {
			lockAny(t, m, names, manager.WithLimit(4), manager.WithWait(0))
		}
		requirePoolTaken(t, m, names, manager.WithLimit(4))
		requirePoolTaken(t, m, names, manager.WithLimit(6), manager.WithWeight(2)) // there is room for one such
	})
}

func TestPoolSplitsNamesThatComeTogetherAmongTheProcesses(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stuck, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(6)
		status(t, m, "loads the script")
		lock(t, stuck, turnstileOf(names))
		for range names {
			goLockAny(t.Context(), m, names)
		}
		time.Sleep(5 * roundTrip / 2)
		require.EqualValues(t, 1+len(names)/2, m.Stats().Acquired, "with the one that warmed it")
	})
}

func TestPoolFindsNamesThatComeFreeBehindAStuckCaller(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stuck, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(4)
		lock(t, stuck, turnstileOf(names))
		w.occupy(names...)
		waiter := w.queueForAny(m, names)
		for _, name := range names {
			w.Del(name)
		}
		require.Less(t, timed(func() { granted(t, waiter) }), time.Second)
	})
}

func TestPoolServesTheNextInLineAsSoonAsTheFirstLeaves(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg, names := manager.Config{Recheck: never}, poolOf(2)
		stuck, m := w.open(cfg), w.open(cfg)
		lock(t, stuck, turnstileOf(names))
		for _, name := range names {
			lock(t, stuck, name, manager.WithShared())
		}
		ctx, giveUp := context.WithCancel(t.Context())
		goLockAny(ctx, m, names)
		synctest.Wait()
		reader := w.queueForAny(m, names, manager.WithShared())
		require.Empty(t, reader)
		giveUp()
		require.LessOrEqual(t, timed(func() { granted(t, reader) }), 2*roundTrip)
	})
}

func TestPoolFindsTheFewFreeNamesBehindAStuckCaller(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		stuck, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(80)
		lock(t, stuck, turnstileOf(names))
		w.occupy(names[2:]...)
		for range 4 { // a glance seldom sees both
			unlockEach(t, lockAny(t, m, names, manager.WithWait(0)))
		}
	})
}

func TestPoolServesTheCallersOfOneLookInOrder(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		owner, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(1)
		h := lockAny(t, owner, names)
		var waiters []<-chan attempt
		for range 6 {
			waiters = append(waiters, goLockAny(t.Context(), m, names))
			synctest.Wait()
		}
		time.Sleep(10 * roundTrip)
		require.Equal(t, len(waiters), m.Stats().Waiters, "one for the name, and the rest for the turnstile")
		for _, waiter := range waiters {
			unlockEach(t, h)
			h = granted(t, waiter)
		}
	})
}

func TestPoolLetsNoReaderPassAWaitingWriter(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		owner, m, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(1)
		h := lockAny(t, owner, names, manager.WithShared())
		writer := goLockAny(t.Context(), m, names)
		synctest.Wait()
		reader := w.queueForAny(m, names, manager.WithShared())
		require.Empty(t, reader)
		unlockEach(t, h)
		unlockEach(t, granted(t, writer))
		granted(t, reader)
	})
}

func TestTurnstileIsKeptForAsLongAsTheWait(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b, names := w.open(manager.Config{}), w.open(manager.Config{}), poolOf(1)
		w.occupy(names...)
		w.queueForAny(a, names)
		w.queueForAny(b, names)
		time.Sleep(7 * time.Second) // over two of its leases
		require.Contains(t, status(t, b, turnstileOf(names)).Owner, a.Stats().Process)
		require.Equal(t, 1, status(t, b, names[0]).WaitingProcesses)
	})
}

// The name is kept for a dead waiter. So the first caller loses a try at it, and reaches the
// turnstile after the second. The second loses its try too, and can then only queue for the name.
func TestPoolServesACallerWhoseTurnstileWasLostToAnother(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		dead, m, names := w.open(manager.Config{Recheck: 5 * time.Second}), w.open(manager.Config{}), poolOf(1)
		w.occupy(names...)
		w.queueUp(dead, names[0])
		w.cutOff(dead, 25*time.Second)
		w.Del(names[0])

		ctx, giveUp := context.WithCancel(t.Context())
		goLockAny(ctx, m, names)
		synctest.Wait()
		second := w.queueForAny(m, names)
		w.Del(turnstileOf(names))
		time.Sleep(2 * time.Second)
		require.True(t, w.Exists(turnstileOf(names)), "the first caller has it now")
		giveUp()

		time.Sleep(20 * time.Second)
		require.Len(t, second, 1)
		granted(t, second)
		time.Sleep(5 * time.Second)
	})
}

// A name that is kept for a dead waiter seems free, and each try at it is lost.
func TestLockAnyTriesEachNameThatSeemsFreeOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg, names := manager.Config{Recheck: never}, poolOf(16)
		dead, m := w.open(cfg), w.open(cfg)
		w.occupy(names[1:]...)
		for _, name := range names[1:] {
			goLock(t.Context(), dead, name)
		}
		time.Sleep(10 * roundTrip)
		w.cutOff(dead, 20*time.Second)
		for _, name := range names[1:] {
			w.Del(name)
		}
		for range 5 {
			unlockEach(t, lockAny(t, m, names, manager.WithWait(0)))
		}
		require.Less(t, timed(func() { requirePoolTaken(t, m, names[1:4]) }), 10*roundTrip)
		time.Sleep(20 * time.Second)
	})
}

func TestLockAnyDoesNotCallASilentRedisTaken(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(2)
		w.occupy(names...)
		wait := manager.WithWait(1500 * time.Millisecond)
		waiters := []<-chan attempt{goLock(t.Context(), m, names[0], wait), goLockAny(t.Context(), m, names, wait), goLockAny(t.Context(), m, names, wait)}
		time.Sleep(10 * roundTrip)
		w.cutOff(m, 3*time.Second)
		for _, waiter := range waiters {
			requireOnly(t, receive(t, waiter).err, manager.ErrUnavailable)
		}
		time.Sleep(3 * time.Second)
	})
}

func TestLockAnyWhoseWaitEndsBetweenTwoRepliesIsTaken(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(2)
		status(t, m, "loads the script")
		w.occupy(names...)
		requireOnly(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(roundTrip/2))), manager.ErrUnavailable)
		for wait := 3 * roundTrip / 2; wait < 7*roundTrip; wait += roundTrip {
			time.Sleep(10 * roundTrip)
			requireOnly(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(wait))), manager.ErrNotAcquired)
		}
	})
}

func TestLockAnyOnARedisThatIsReadAndWillNotLock(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{Recheck: 10 * time.Second}), poolOf(8)
		var writes atomic.Int64
		w.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
			if command == "HSET" {
				writes.Add(1)
				peer.WriteError("NOREPLICAS Not enough good replicas to write.")
				return true
			}
			return evictsNothing(peer, command, args...)
		})
		requireOnly(t, errorOf(m.LockAny(t.Context(), names, manager.WithWait(0))), manager.ErrUnavailable)
		require.Less(t, writes.Load(), int64(len(names)), "it does not try them all")
		requireOnly(t, errorOf(m.LockAny(t.Context(), names[:1], manager.WithWait(time.Second))), manager.ErrUnavailable)
		requireOnly(t, errorOf(m.LockAny(t.Context(), names[:1], manager.WithWait(2*time.Minute))), manager.ErrUnavailable)

		waiter := w.queueForAny(m, names[:1], manager.WithWait(10*time.Second))
		w.occupy(names[0])
		w.Server().SetPreHook(evictsNothing)
		requireOnly(t, receive(t, waiter).err, manager.ErrNotAcquired) // the fault is no longer what keeps it out
	})
}

func TestPoolOnALinkTooSlowForAGlance(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.roundTrip = 400 * time.Millisecond
		m := w.open(manager.Config{})
		status(t, m, "loads the script")
		require.LessOrEqual(t, timed(func() { lockAny(t, m, poolOf(3), manager.WithWait(0)) }), 3*w.roundTrip)
	})
}

func TestPoolWaitersAreBoundedAndDismissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, names := managertest.NewServer(t).Manager(manager.Config{MaxWaiters: 1}), poolOf(1)
		lock(t, m, names[0])
		first := goLockAny(t.Context(), m, names)
		synctest.Wait()
		second := goLockAny(t.Context(), m, names)
		synctest.Wait()
		requireOnly(t, errorOf(m.LockAny(t.Context(), names)), manager.ErrQueueFull)
		require.Error(t, m.Close(cancelled()))
		requireOnly(t, receive(t, first).err, manager.ErrClosed)
		requireOnly(t, receive(t, second).err, manager.ErrClosed)
	})
}

func TestCloseEndsALockAnyThatAwaitsALook(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		lock(t, m, "keeps the connections open")
		w.cutOff(m, 5*time.Second)
		waiter := goLockAny(t.Context(), m, poolOf(2))
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _ = m.Close(ctx) }()
		require.Zero(t, timed(func() { requireOnly(t, receive(t, waiter).err, manager.ErrClosed) }))
		time.Sleep(5 * time.Second)
	})
}

func TestLockAnyThatWillNotWaitOutlastsAPauseInItsLook(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(40)
		status(t, m, "loads the script")
		w.occupy(names...)
		time.AfterFunc(3*roundTrip/2, func() { w.cutOff(m, 1300*time.Millisecond) }) // after the glance
		requirePoolTaken(t, m, names)
	})
}

func TestLockAnyMayBeGivenASliceThatAnEarlierCallWasGiven(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), []string{"taken"}
		w.occupy("taken")
		w.queueForAny(m, names)
		synctest.Wait() // the race detector does not know that a sleep outlasts the call's read
		names[0] = "free"
		lockAny(t, m, names, manager.WithWait(0))
	})
}
