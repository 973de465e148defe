package manager_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) DetachedHoldOutlivesItsRequest(t *testing.T) {
	type key struct{}
	m, detached := s.open(t, manager.Config{}), manager.WithDetached()
	for how, take := range map[string]func(context.Context) (*manager.Hold, error){
		"Lock":    func(ctx context.Context) (*manager.Hold, error) { return m.Lock(ctx, "job", detached) },
		"LockAny": func(ctx context.Context) (*manager.Hold, error) { return m.LockAny(ctx, []string{"job"}, detached) },
		"LockAll": func(ctx context.Context) (*manager.Hold, error) {
			return m.LockAll(ctx, []string{"job", "more"}, detached)
		},
		"Resume": func(ctx context.Context) (*manager.Hold, error) {
			ticket, err := lock(t, m, "job").Transfer(ctx, never)
			require.NoError(t, err)
			return m.Resume(ctx, "job", ticket, detached)
		},
	} {
		outer := lock(t, m, "outer")
		request, cancel := context.WithTimeout(context.WithValue(outer.Context(), key{}, "kept"), never)
		h, err := take(request)
		require.NoError(t, err, how)
		contexts := []context.Context{h.Context(), manager.FromContext(h.Context(), "job").Context()}
		cancel()
		unlockEach(t, outer)

		for _, ctx := range contexts {
			_, limited := ctx.Deadline()
			require.False(t, limited, how)
			require.NoError(t, ctx.Err(), how)
			require.Equal(t, "kept", ctx.Value(key{}), how)
			require.Nil(t, manager.FromContext(ctx, "outer"), how)
			require.NoError(t, m.Do(ctx, "job", nothing, manager.WithWait(0)), how)
		}
		unlockEach(t, h)
		for _, ctx := range contexts {
			requireEnds(t, ctx, manager.ErrReleased)
		}
	}
}

func (s suite) DetachedWaitEndsWithItsContext(t *testing.T) {
	m, detached := s.open(t, manager.Config{}), manager.WithDetached()
	lock(t, m, "z")
	ctx, cancel := context.WithCancel(t.Context())
	one, all := goLock(ctx, m, "z", detached), make(chan error)
	go func() {
		_, err := m.LockAll(ctx, []string{"a", "z"}, detached)
		all <- err
	}()
	eventually(t, "both wait", func() bool { return status(t, m, "z").LocalWaiters == 2 })
	cancel()
	require.ErrorIs(t, receive(t, one).err, context.Canceled)
	require.ErrorIs(t, receive(t, all), context.Canceled)
	unlockEach(t, lock(t, m, "a"))

	go func() {
		_, err := m.LockAll(t.Context(), []string{"b", "z"}, detached)
		all <- err
	}()
	eventually(t, "it waits for its second name", func() bool { return status(t, m, "z").LocalWaiters == 1 })
	forceUnlock(t, m, "b")
	requireOnly(t, receive(t, all), manager.ErrLost)
}

func (s suite) DetachedCallReenters(t *testing.T) {
	m, opts := s.open(t, manager.Config{}), []manager.Option{manager.WithDetached(), manager.WithWait(0)}
	outer := lock(t, m, "job")
	all, err := m.LockAll(outer.Context(), []string{"job", "more"}, opts...)
	require.NoError(t, err)
	unlockEach(t, all)
	inner, err := m.Lock(outer.Context(), "job", opts...)
	require.NoError(t, err)
	unlockEach(t, outer)
	require.NoError(t, inner.Context().Err())
	requireTaken(t, m, "job")
	forceUnlock(t, m, "job")
	requireEnds(t, inner.Context(), manager.ErrLost)
}
