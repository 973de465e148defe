package manager_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestLockAllOfFreeNamesTakesAFewRoundTrips(t *testing.T) {
	overSlowLink(t, func(t *testing.T, m, _ *manager.Manager) {
		began := time.Now()
		h, err := m.LockAll(t.Context(), numbered(200), manager.WithFixedLease(time.Minute))
		require.NoError(t, err)
		require.NoError(t, h.Extend(t.Context(), never))
		require.NoError(t, h.Unlock())
		require.LessOrEqual(t, time.Since(began), 10*roundTrip)
	})
}

func TestLockAllReportsOnlyContentionThatHappened(t *testing.T) {
	overSlowLink(t, func(t *testing.T, a, b *manager.Manager) {
		for wait := roundTrip / 4; wait < 4*roundTrip; wait += roundTrip / 4 {
			h, err := a.LockAll(t.Context(), numbered(5), manager.WithWait(wait))
			if err != nil {
				requireOnly(t, err, manager.ErrUnavailable)
			}
			_ = h.Unlock()
			awaitIdle(t, a)
		}
		require.Zero(t, a.Stats().NotAcquired)

		lock(t, b, "0002")
		_, err := a.LockAll(t.Context(), numbered(5), manager.WithWait(roundTrip*3/2))
		requireOnly(t, err, manager.ErrNotAcquired) // though only the try had its answer
	})
}

func TestLockAllCountsEachNameOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, spans := managertest.NewServer(t), tracetest.NewSpanRecorder()
		m := srv.Manager(manager.Config{TracerProvider: trace.NewTracerProvider(trace.WithSpanProcessor(spans))})
		blocker := lock(t, srv.Manager(manager.Config{}), "0002")
		waiter := goLockAll(t.Context(), m, numbered(10), manager.WithMinHold(never))
		time.Sleep(time.Second)
		require.Equal(t, numbered(3), srv.Held(), "while it waits it has no later name, or it could deadlock")
		require.NoError(t, blocker.Unlock())
		granted(t, waiter)

		s := m.Stats()
		require.Equal(t, []int64{10, 0, 0}, []int64{s.Acquired, s.NotAcquired, s.Canceled + s.Unavailable + s.Refused})
		require.Len(t, spans.Ended(), 10)
	})
}

func TestLockAllOfTakenNamesMakesLinearlyManyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, names := managertest.NewServer(t), numbered(40)
		a, b := srv.Manager(manager.Config{}), srv.Manager(manager.Config{})
		for i, name := range names {
			lock(t, b, name, manager.WithFixedLease(time.Duration(i+1)*100*time.Millisecond))
		}
		granted(t, goLockAll(t.Context(), a, names))
		require.Less(t, a.Stats().RedisCalls, int64(10*len(names)))
	})
}

func TestLockAllExtendsTheEarlierFixedLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lease = 9 * time.Second
		srv := managertest.NewServer(t)
		lock(t, srv.Manager(manager.Config{}), "y", manager.WithFixedLease(2*time.Second)) // before x's first renewal
		h := granted(t, goLockAll(t.Context(), srv.Manager(manager.Config{}), []string{"x", "y"}, manager.WithFixedLease(lease)))
		began := time.Now()
		<-h.Context().Done()
		require.InEpsilon(t, lease, time.Since(began), 0.02)
		time.Sleep(lease / 20)
		require.Empty(t, srv.Held())
	})
}

func TestMemberOfLockAllSpeaksForTheGroup(t *testing.T) {
	m := managertest.NewServer(t).Manager(manager.Config{})
	h := granted(t, goLockAll(t.Context(), m, []string{"x", "y"}))
	x := manager.FromContext(h.Context(), "x")
	require.NoError(t, m.Do(x.Context(), "y", nothing, manager.WithWait(0)))
	inner := granted(t, goLock(x.Context(), m, "x"))

	require.NoError(t, x.Unlock())
	require.Equal(t, manager.ErrReleased, context.Cause(h.Context()))
	requireOnly(t, h.Unlock(), manager.ErrReleased)
	requireFree(t, m, "y")
	require.NoError(t, inner.Unlock())
}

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

func (s suite) LockAllNeverDeadlocks(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{Recheck: never})
	witnesses := map[string]*witness{"x": {}, "y": {}, "z": {}}
	var callers sync.WaitGroup
	for i, names := range [][]string{{"x", "y"}, {"y", "x"}, {"z", "y", "z"}, {"z", "x"}} {
		callers.Go(func() {
			for range 50 {
				h, err := []*manager.Manager{a, b}[i%2].LockAll(t.Context(), names, manager.WithWait(patience))
				if !assert.NoError(t, err) {
					return
				}
				for _, name := range names {
					_ = witnesses[name].visit(h.Context())
				}
				assert.NoError(t, h.Unlock())
			}
		})
	}
	callers.Wait()
	for _, w := range witnesses {
		require.Zero(t, w.overlaps.Load())
	}
	s.awaitClean(t, a, b)
}

func (s suite) LockAllIsOneHoldOfEachName(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	names := []string{"y", "x", "y"}
	h, err := a.LockAll(t.Context(), names, manager.WithFence(), manager.WithFixedLease(time.Minute))
	require.NoError(t, err)
	require.Equal(t, []string{"y", "x", "y"}, names, "the caller's slice is left alone")
	require.NoError(t, h.Extend(t.Context(), never))
	for _, name := range names {
		requireTaken(t, b, name)
		require.Greater(t, status(t, b, name).TTL, time.Minute)
		require.Positive(t, manager.FromContext(h.Context(), name).Fence())
		require.NoError(t, a.Do(h.Context(), name, nothing, manager.WithWait(0)))
	}
	nested, err := a.LockAll(h.Context(), []string{"x", "z"})
	require.NoError(t, err)
	require.NoError(t, nested.Unlock())
	requireTaken(t, b, "x")
	requireFree(t, b, "z")

	_, err = a.ForceUnlock(t.Context(), "x")
	require.NoError(t, err)
	requireEnds(t, h.Context(), manager.ErrLost)
	requireOnly(t, h.Err(), manager.ErrLost)
	requireOnly(t, h.Unlock(), manager.ErrLost)
	requireOnly(t, h.Unlock(), manager.ErrReleased)
	requireFree(t, b, "y")
}

func (s suite) FailedLockAllLeavesNothingHeld(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{Recheck: 3 * time.Second}) // so that none is under way when a wait ends
	names, minHold := []string{"x", "y", "z"}, manager.WithMinHold(never)
	blocker := lock(t, b, "y")
	waitForY := func(ctx context.Context) <-chan attempt {
		before := a.Stats().Acquired
		waiter := goLockAll(ctx, a, names, minHold)
		eventually(t, "it has x and waits for y", func() bool {
			return a.Stats().Acquired > before && status(t, a, "y").LocalWaiters == 1
		})
		return waiter
	}

	for _, wait := range []time.Duration{0, time.Second} {
		_, err := a.LockAll(t.Context(), names, minHold, manager.WithWait(wait))
		requireOnly(t, err, manager.ErrNotAcquired)
		awaitIdle(t, a)
	}

	ctx, cancel := context.WithCancel(t.Context())
	waiter := waitForY(ctx)
	cancel()
	require.ErrorIs(t, receive(t, waiter).err, context.Canceled)

	waiter = waitForY(t.Context())
	_, err := a.ForceUnlock(t.Context(), "x")
	require.NoError(t, err)
	err = receive(t, waiter).err
	requireOnly(t, err, manager.ErrLost)
	require.NotErrorIs(t, err, context.Canceled)

	require.NoError(t, blocker.Unlock())
	s.awaitClean(t, a, b)
}

func (s suite) LockAllStartsFixedLeasesTogether(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{})
	lock(t, b, "y", manager.WithFixedLease(shortLease*3/2))
	h := granted(t, goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithFixedLease(shortLease)))
	require.NoError(t, h.Err(), "x outlived its lease while y was awaited")
	requireEnds(t, h.Context(), manager.ErrLost)
	s.awaitClean(t, a, b)
}

func (s suite) LockAllStartsMinHoldsTogether(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{})
	lock(t, b, "y", manager.WithFixedLease(time.Second))
	began := time.Now()
	require.NoError(t, granted(t, goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithMinHold(time.Second))).Unlock())
	lock(t, b, "x")
	require.Greater(t, time.Since(began), 1500*time.Millisecond)
}

func (s suite) LockAllUnlocksOnce(t *testing.T) {
	m := s.open(t, manager.Config{})
	for range 50 {
		h := granted(t, goLockAll(t.Context(), m, []string{"x", "y", "z"}))
		var results [2]error
		crowd(2, 2, func(i int) { results[i-1] = h.Unlock() })
		require.Contains(t, results, nil)
		require.ErrorIs(t, errors.Join(results[:]...), manager.ErrReleased)
	}
}

func TestLockAllThatAnOutageEndsLeavesNoMinimumHold(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Lease: shortLease})
	blocker := lock(t, b, "y", manager.WithFixedLease(never))
	all := goLockAll(t.Context(), a, []string{"x", "y"}, manager.WithMinHold(never))
	eventually(t, "it has x and waits for y", func() bool { return status(t, b, "y").WaitingProcesses == 1 })
	require.True(t, status(t, b, "x").Locked)

	proxy.Refuse()
	require.Error(t, receive(t, all).err) // once the lease of x is over
	proxy.Heal()
	require.NoError(t, blocker.Unlock())
	awaitClean(t, server, a, b)
}
