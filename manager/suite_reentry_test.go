package manager_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) ReentrySharesTheLock(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	outer := lock(t, reachable(t, a), "job", manager.WithFence())
	other, err := a.Lock(outer.Context(), "other")
	require.NoError(t, err)
	calls := a.Stats().RedisCalls

	inner, err := a.TryLock(other.Context(), "job", manager.WithFence(), manager.WithFixedLease(10*time.Millisecond))
	require.NoError(t, err)
	deepest, err := a.TryLock(inner.Context(), "job")
	require.NoError(t, err)
	require.Equal(t, outer.Fence(), deepest.Fence())
	require.Same(t, deepest, manager.FromContext(deepest.Context(), "job"))
	require.Same(t, other, manager.FromContext(deepest.Context(), "other"))
	require.Nil(t, manager.FromContext(deepest.Context(), "third"))

	_, err = b.TryLock(inner.Context(), "job")
	requireOnly(t, err, manager.ErrNotAcquired) // another manager is another process
	_, err = a.Lock(other.Context(), "other", manager.WithFence())
	requireOnly(t, err, manager.ErrInvalid)

	require.NoError(t, outer.Unlock())
	require.NoError(t, deepest.Unlock())
	requireOnly(t, deepest.Unlock(), manager.ErrReleased)
	if len(s.urls) == 1 { // Redlock renews once, early
		require.Equal(t, calls, a.Stats().RedisCalls)
	}
	requireTaken(t, b, "job")
	require.NoError(t, inner.Err())
	require.NoError(t, inner.Unlock())
	requireFree(t, b, "job")
}

func (s suite) SiblingsTakeTurns(t *testing.T) {
	m := s.open(t, manager.Config{})
	parent := lock(t, m, "job")
	var w witness
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			assert.NoError(t, m.Do(parent.Context(), "job", func(ctx context.Context) error {
				return m.Do(ctx, "job", w.visit)
			}))
		})
	}
	group.Wait()
	require.Zero(t, w.overlaps.Load())

	child, err := m.Lock(parent.Context(), "job")
	require.NoError(t, err)
	grandchild, err := m.Lock(child.Context(), "job")
	require.NoError(t, err)
	require.NoError(t, child.Unlock())
	for _, wait := range []time.Duration{0, 10 * time.Millisecond} {
		_, err = m.Lock(parent.Context(), "job", manager.WithWait(wait))
		requireOnly(t, err, manager.ErrNotAcquired)
	}
	sibling := goLock(parent.Context(), m, "job")
	require.NoError(t, grandchild.Unlock())
	require.NoError(t, granted(t, sibling).Unlock())
	require.NoError(t, parent.Unlock())
	s.awaitClean(t, m)
}

func (s suite) EndedHoldGrantsNoReentry(t *testing.T) {
	m := s.open(t, manager.Config{})
	released := lock(t, m, "job")
	require.NoError(t, released.Unlock())
	lost := lock(t, m, "job")
	_, err := m.TryLock(released.Context(), "job")
	require.ErrorIs(t, err, context.Canceled)
	_, err = m.TryLock(context.WithoutCancel(released.Context()), "job")
	requireOnly(t, err, manager.ErrNotAcquired)

	inner, err := m.Lock(context.WithoutCancel(lost.Context()), "job")
	require.NoError(t, err)
	sibling := goLock(context.WithoutCancel(lost.Context()), m, "job")
	_, err = m.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	requireOnly(t, receive(t, sibling).err, manager.ErrLost)
	requireEnds(t, inner.Context(), manager.ErrLost)
	for _, ctx := range []context.Context{lost.Context(), context.WithoutCancel(lost.Context())} {
		_, err = m.Lock(ctx, "job")
		requireOnly(t, err, manager.ErrLost)
	}
	requireOnly(t, inner.Unlock(), manager.ErrLost)
	requireOnly(t, lost.Unlock(), manager.ErrLost)
}

func (s suite) RefusedReentryHoldsUpNoSibling(t *testing.T) {
	m := s.open(t, manager.Config{})
	outer := lock(t, m, "job")
	ctx := context.WithoutCancel(outer.Context())
	requireOnly(t, errorOf(m.Lock(ctx, "job", manager.WithFence())), manager.ErrInvalid)
	inner, err := m.TryLock(ctx, "job")
	require.NoError(t, err)

	// The hold is released while they wait to enter it, so each has to queue for the lock itself.
	done := make(chan error, 3)
	for range cap(done) {
		go func() { done <- m.Do(ctx, "job", nothing) }()
	}
	receive(t, inner.Wanted())
	unlockEach(t, outer, inner)
	for range cap(done) {
		require.NoError(t, receive(t, done))
	}
	s.awaitClean(t, m)
}

func (s suite) DetachKeepsOnlyValues(t *testing.T) {
	type key struct{}
	m := s.open(t, manager.Config{})
	h, err := m.Lock(context.WithValue(t.Context(), key{}, "kept"), "job")
	require.NoError(t, err)
	ctx := manager.Detach(h.Context())
	require.Equal(t, "kept", ctx.Value(key{}))
	require.Nil(t, manager.FromContext(ctx, "job"))
	_, err = m.TryLock(ctx, "job")
	requireOnly(t, err, manager.ErrNotAcquired)

	later := goLock(ctx, m, "job")
	require.NoError(t, h.Unlock())
	require.NoError(t, granted(t, later).Context().Err())
}

func (s suite) ReentryLooksPastAReleasedHold(t *testing.T) {
	m := s.open(t, manager.Config{})
	for _, option := range []manager.Option{nil, manager.WithDetached()} {
		outer := lock(t, m, "job")
		var leftOver context.Context
		require.NoError(t, m.Do(outer.Context(), "job", func(ctx context.Context) error {
			leftOver = context.WithoutCancel(ctx)
			return nil
		}, option))

		require.NoError(t, m.Do(leftOver, "job", nothing, manager.WithWait(0)))
		_, err := m.LockAny(leftOver, []string{"job"}, manager.WithWait(patience))
		require.ErrorContains(t, err, "the context holds each name")

		require.NoError(t, outer.Unlock())
		grants := m.Stats().RedisGrants
		require.NoError(t, m.Do(leftOver, "job", nothing))
		require.Equal(t, grants+1, m.Stats().RedisGrants, "with no hold left, it queues")
	}
}
