package manager_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestLockAnyOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, exerciseLockAny)
}

func TestLockAnyFindsTheOnlyFreeNameInThreeRoundTrips(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m, names := w.open(manager.Config{}), poolOf(100)
		status(t, m, "loads the script")
		for _, name := range names[1:] {
			w.HSet(name, "another client", "1")
			w.SetTTL(name, never)
		}
		for range 4 {
			var h *manager.Hold
			require.LessOrEqual(t, timed(func() { h = lockAny(t, m, names) }), 3*roundTrip)
			require.Equal(t, names[0], h.Name())
			unlockEach(t, h)
		}
	})
}

func TestLockAnyOnTheLargestPool(t *testing.T) {
	if testing.Short() {
		t.Skip("takes over a second")
	}
	server, names := redistest.NewServer(t), poolOf(4096)
	cfg := manager.Config{Timeout: patience, Recheck: never, Lease: never}
	a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
	holds := make([]*manager.Hold, len(names))
	crowd(64, len(names), func(i int) {
		var err error
		holds[i-1], err = a.Lock(t.Context(), names[i-1])
		assert.NoError(t, err)
	})
	unlockEach(t, holds[77])
	require.Equal(t, names[77], lockAny(t, b, names).Name())
	require.LessOrEqual(t, b.Stats().RedisCalls, int64(2), "one attempt, and perhaps a check of the hold")

	waiter := goLockAny(t.Context(), b, names)
	eventually(t, "the caller queues", func() bool { return b.Stats().Waiters == len(names) })
	unlockEach(t, holds[4000])
	require.Equal(t, names[4000], granted(t, waiter).Name())
	eventually(t, "only the locks are left", func() bool { return number(t, server, "DBSIZE") == len(names) })
}

func TestLockAnyRacersSpreadOut(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := poolOf(1024)
		var racers []*manager.Manager
		for range 12 {
			racers = append(racers, w.open(manager.Config{}))
		}
		status(t, racers[0], "loads the script")
		// In one order, the last would lose eleven races.
		require.LessOrEqual(t, timed(func() {
			crowd(len(racers), len(racers), func(i int) {
				_, err := racers[i-1].LockAny(t.Context(), names)
				assert.NoError(t, err)
			})
		}), 5*roundTrip)
	})
}

func TestLockAnyServesInOrderOfArrivalWithoutPolling(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg, names := manager.Config{Recheck: never, Lease: never}, poolOf(5)
		owner, a, b, c := w.open(cfg), w.open(cfg), w.open(cfg), w.open(cfg)
		var holds []*manager.Hold
		for _, name := range names {
			holds = append(holds, lock(t, owner, name))
		}
		var waiters []<-chan attempt
		for i, m := range []*manager.Manager{a, b, c, a} {
			turned := append(names[i:len(names):len(names)], names[:i]...) // the same pool
			waiters = append(waiters, goLockAny(t.Context(), m, turned))
			time.Sleep(time.Second)
		}
		calls := func() int64 { return a.Requests() + b.Requests() + c.Requests() }
		before := calls()
		time.Sleep(time.Minute)
		require.Equal(t, before, calls())
		require.Equal(t, 1, status(t, owner, names[0]).WaitingProcesses, "only the first in line queues for each name")

		for i, waiter := range waiters {
			unlockEach(t, holds[i])
			time.Sleep(20 * roundTrip)
			require.Len(t, waiter, 1, "waiter %d", i)
			require.Equal(t, names[i], granted(t, waiter).Name())
		}
	})
}

func TestLockAnyLetsNoNewcomerPassAWaiter(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		owner, a, slow, names := w.open(manager.Config{}), w.open(manager.Config{}), w.open(manager.Config{}), poolOf(2)
		holds := []*manager.Hold{lockAny(t, owner, names), lockAny(t, owner, names)}
		first := goLockAny(t.Context(), a, names)
		time.Sleep(10 * roundTrip)
		second := goLockAny(t.Context(), slow, names)
		time.Sleep(10 * roundTrip)

		w.cutOff(slow, time.Second)
		unlockEach(t, holds[0])
		granted(t, first)
		time.Sleep(5 * roundTrip)
		unlockEach(t, holds[1])
		require.Zero(t, status(t, owner, holds[1].Name()))
		requirePoolTaken(t, owner, names)
		require.Equal(t, holds[1].Name(), granted(t, second).Name())
	})
}

func TestLockAnyOutlastsADeadCallerAhead(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		owner, dead, b, names := w.open(manager.Config{}), w.open(manager.Config{}), w.open(manager.Config{}), poolOf(1)
		h := lockAny(t, owner, names)
		goLockAny(t.Context(), dead, names)
		time.Sleep(time.Second)
		waiter := goLockAny(t.Context(), b, names)
		time.Sleep(time.Second)
		w.cutOff(dead, 20*time.Second)
		unlockEach(t, h)
		require.Less(t, timed(func() { granted(t, waiter) }), 4*time.Second)
		time.Sleep(20 * time.Second)
	})
}

func TestLockAnyTakesLocksOptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, names := managertest.NewServer(t), poolOf(2)
		a, b := server.Manager(manager.Config{}), server.Manager(manager.Config{})
		limit := []manager.Option{manager.WithLimit(3), manager.WithWeight(2)}
		first, second := lockAny(t, a, names, limit...), lockAny(t, b, names, limit...)
		require.NotEqual(t, first.Name(), second.Name())
		requirePoolTaken(t, a, names, limit...)
		requirePoolTaken(t, a, names)
		unlockEach(t, lockAny(t, a, names, manager.WithLimit(3), manager.WithWait(0)))

		require.Equal(t, 5*time.Second, timed(func() {
			_, err := a.LockAny(t.Context(), names, manager.WithWait(5*time.Second))
			requireOnly(t, err, manager.ErrNotAcquired)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := a.LockAny(ctx, names)
		requireOnly(t, err, manager.ErrNotAcquired)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		waiter := goLockAny(t.Context(), a, names, manager.WithFence(), manager.WithFixedLease(time.Minute))
		time.Sleep(10 * time.Second)
		require.Equal(t, names, server.Held())
		unlockEach(t, second)
		h := granted(t, waiter)
		require.Positive(t, h.Fence())
		require.InDelta(t, 59.4, timed(func() { <-h.Context().Done() }).Seconds(), 0.1)
	})
}

func TestLockAnySitsOutAnOutageAsLockDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, names := managertest.NewServer(t), poolOf(3)
		m := server.Manager(manager.Config{Logger: new(logbook).logger()})
		server.Down()
		for _, wait := range []time.Duration{0, time.Second, never} {
			_, err := m.LockAny(t.Context(), names, manager.WithWait(wait))
			requireOnly(t, err, manager.ErrUnavailable)
		}
		waiter := goLockAny(t.Context(), m, names)
		time.Sleep(5 * time.Second)
		server.Up()
		h := granted(t, waiter)
		require.Equal(t, []string{h.Name()}, server.Held())

		waiter = goLockAny(t.Context(), m, []string{h.Name()})
		time.Sleep(time.Second)
		go func() { <-h.Context().Done(); assert.NoError(t, h.Unlock()) }()
		require.NoError(t, m.Close(t.Context()))
		requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
	})
}

func TestLockAnyRefusesBadInputBeforeItSendsAnything(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		before := w.CommandCount()
		for want, names := range map[string][]string{
			"the minimum is 1":    nil,
			"the maximum is 4096": poolOf(4097),
			"empty":               {"a", ""},
			"length of the name":  {"a", strings.Repeat("n", 4097)},
		} {
			_, err := m.LockAny(t.Context(), names)
			requireOnly(t, err, manager.ErrInvalid)
			require.ErrorContains(t, err, want)
		}
		for _, bad := range []manager.Option{manager.WithFixedLease(1), manager.WithWeight(2)} {
			_, err := m.LockAny(t.Context(), poolOf(2), bad)
			requireOnly(t, err, manager.ErrInvalid)
		}
		require.Equal(t, before, w.CommandCount())
		require.Empty(t, (*manager.Hold)(nil).Name())

		require.NoError(t, w.Set("data", "kept"))
		_, err := m.LockAny(t.Context(), []string{"data", "free"})
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, `"data"`)
	})
}

func TestLockAnyHoldsNobodyBackFromANameThatItPassesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, names := managertest.NewServer(t), []string{"a", "b"}
		x, y := server.Manager(manager.Config{}), server.Manager(manager.Config{})
		lock(t, y, "b")
		goLockAny(lock(t, x, "a", manager.WithShared()).Context(), x, names)
		time.Sleep(time.Second)
		require.Equal(t, "a", lockAny(t, y, names, manager.WithShared()).Name())
	})
}

func TestFailedLockAnyNamesAHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, names := managertest.NewServer(t), []string{"id"}
		a, b := server.Manager(manager.Config{}), server.Manager(manager.Config{})
		_, _ = a.Lock(t.Context(), "id", manager.WithNote("why"))
		site := lineAbove()
		owner := status(t, a, "id").Owner
		for _, wait := range []manager.Option{manager.WithWait(0), manager.WithWait(time.Second)} {
			requireBlames(t, errorOf(b.LockAny(t.Context(), names, wait)), owner, `"id"`, `"why"`)
			requireBlames(t, errorOf(a.LockAny(t.Context(), names, wait)), owner, site)
		}
		goLockAny(t.Context(), b, names)
		time.Sleep(time.Second)
		requireBlames(t, errorOf(a.LockAny(t.Context(), names, manager.WithWait(time.Second))), "", "earlier waiter")
	})
}

func TestLockAnyThatWillNotWaitTakesOneTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		status(t, m, "loads the script")
		w.cutOff(m, 1500*time.Millisecond)                                           // the look is slow
		time.AfterFunc(1530*time.Millisecond, func() { w.cutOff(m, 5*time.Second) }) // and the rest is slower
		require.Equal(t, 2*time.Second, timed(func() {
			requireOnly(t, errorOf(m.LockAny(t.Context(), poolOf(2), manager.WithWait(0))), manager.ErrUnavailable)
		}))
		time.Sleep(10 * time.Second)
	})
}

func TestTurnstileThatRunsOutIsNoLostHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := managertest.NewServer(t)
		a, b := server.Manager(manager.Config{Logger: new(logbook).logger()}), server.Manager(manager.Config{Logger: new(logbook).logger()})
		h := lockAny(t, a, poolOf(1))
		waiter := goLockAny(t.Context(), b, poolOf(1))
		time.Sleep(time.Second)
		server.Down()
		time.Sleep(5 * time.Second)
		server.Up()
		unlockEach(t, h)
		granted(t, waiter)
		require.Zero(t, b.Stats().Lost)
	})
}

func (s suite) LockAnyTakesEachNameOnceAndThenWaits(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	exerciseLockAny(t, a, b)
	s.awaitClean(t, a, b)
}

func (s suite) LockAnyLeavesNothingOnNamesThatCameTogether(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names := poolOf(8)
	all, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	require.Empty(t, all.Name())
	waiter := goLockAny(t.Context(), b, names, manager.WithMinHold(never))
	awaitFirstInLine(t, a, names)
	require.Len(t, listed(t, a, ""), len(names), "the turnstile is no lock of the user's")
	require.Empty(t, b.Stats().OldestHolds)

	unlockEach(t, all)
	h := granted(t, waiter)
	unlockEach(t, h)
	awaitIdle(t, a, b)
	eventually(t, "only the minimum hold is left", func() bool {
		return slices.Equal(slices.Compact(s.keys()), []string{s.prefix + h.Name()})
	})
	requireTaken(t, a, h.Name())
	require.EqualValues(t, 1, b.Stats().Acquired)
}

func (s suite) LockAnyThatGivesUpLeavesNothing(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names := poolOf(3)
	all, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	ctx, giveUp := context.WithCancel(t.Context())
	first := goLockAny(ctx, b, names)
	awaitFirstInLine(t, a, names)
	second := goLockAny(ctx, b, names)
	eventually(t, "the second waits too", func() bool { return b.Stats().Waiters == len(names)+1 })
	giveUp()
	require.ErrorIs(t, receive(t, first).err, context.Canceled)
	require.ErrorIs(t, receive(t, second).err, context.Canceled)
	unlockEach(t, all)
	s.awaitClean(t, a, b)
}

func (s suite) LockAnyDoesNotReenter(t *testing.T) {
	m := s.open(t, manager.Config{})
	for _, mode := range []manager.Option{nil, manager.WithShared()} {
		outer := lock(t, m, "a", mode)
		_, err := m.LockAny(outer.Context(), []string{"a"}, mode)
		requireOnly(t, err, manager.ErrNotAcquired)
		for range 8 {
			h, err := m.LockAny(outer.Context(), []string{"a", "b", "a"}, mode)
			require.NoError(t, err)
			require.Equal(t, "b", h.Name())
			require.Same(t, outer, manager.FromContext(h.Context(), "a"))
			unlockEach(t, h)
		}
		unlockEach(t, outer)
	}
}

func (s suite) LockAnyUnderContentionGivesNoNameTwice(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names, witnesses := poolOf(3), map[string]*witness{}
	for _, name := range names {
		witnesses[name] = new(witness)
	}
	var callers sync.WaitGroup
	for _, m := range []*manager.Manager{a, b} {
		callers.Go(func() {
			crowd(4, 24, func(int) {
				h, err := m.LockAny(t.Context(), names, manager.WithWait(patience))
				if assert.NoError(t, err) {
					assert.NoError(t, witnesses[h.Name()].visit(t.Context()))
					time.Sleep(time.Millisecond)
					assert.NoError(t, h.Unlock())
				}
			})
		})
	}
	callers.Wait()
	for _, w := range witnesses {
		require.Zero(t, w.overlaps.Load())
	}
	s.awaitClean(t, a, b)
}
