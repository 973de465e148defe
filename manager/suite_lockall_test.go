package manager_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func goLockAll(ctx context.Context, m *manager.Manager, names []string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.LockAll(ctx, names, opts...)
		c <- attempt{h, err}
	}()
	return c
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
