//go:build redisson

package redisson_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// excludes has each side hold the lock in turn, and the other try it.
func (f *fleet) excludes(t *testing.T, k kind, name string) {
	m, java := f.manager(t), f.java.open(t, k, name)

	hold := lock(t, m, name)
	require.False(t, java.tryLock(t, 100*time.Millisecond, never))
	require.NoError(t, hold.Unlock())

	require.NoError(t, java.lock())
	requireTaken(t, m, name)
	require.NoError(t, java.unlock())
	require.NoError(t, lock(t, m, name).Unlock())
}

func (f *fleet) javaReenters(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, plain, name)
	const depth = 3
	for range depth {
		require.True(t, java.tryLock(t, 0, never))
	}
	for range depth {
		requireTaken(t, m, name)
		require.NoError(t, java.unlock())
	}
	hold, err := m.TryLock(t.Context(), name)
	require.NoError(t, err)
	require.NoError(t, hold.Unlock())
}

func (f *fleet) goReenters(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, plain, name)
	outer := lock(t, m, name)
	inner, err := m.TryLock(outer.Context(), name)
	require.NoError(t, err)
	for _, hold := range []*manager.Hold{inner, outer} {
		require.False(t, java.tryLock(t, 0, never))
		require.NoError(t, hold.Unlock())
	}
	require.True(t, java.tryLock(t, 0, never))
	require.NoError(t, java.unlock())
}

func (f *fleet) statusShowsJava(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, plain, name)
	require.True(t, java.tryLock(t, 0, never))
	status, err := m.Status(t.Context(), name)
	require.NoError(t, err)
	require.InDelta(t, never, status.TTL, float64(patience))
	require.Equal(t, manager.Status{Locked: true, Owner: java.owner, TTL: status.TTL}, status)

	require.NoError(t, java.unlock())
	status, err = m.Status(t.Context(), name)
	require.NoError(t, err)
	require.Zero(t, status)
}

func (f *fleet) goForcesJava(t *testing.T, name string) {
	holder, waiter := f.java.open(t, plain, name), f.java.open(t, plain, name)
	require.True(t, holder.tryLock(t, 0, never))

	f.wake(t, name, waiter.lock, func() error {
		removed, err := f.manager(t).ForceUnlock(t.Context(), name)
		require.True(t, removed, "error: %v", err)
		return err
	})
	require.False(t, holder.ask(t, "isHeldByCurrentThread"))
	require.ErrorContains(t, holder.unlock(), notOwner)
	require.NoError(t, waiter.unlock())
}

func (f *fleet) javaForcesGo(t *testing.T, name string) {
	java := f.java.open(t, plain, name)
	// Java takes the lock while Go still believes in it, so Go's renewal finds another owner.
	hold := lock(t, f.manager(t), name, manager.WithRenewedLease(twoLeases))
	require.True(t, java.ask(t, "forceUnlock"))
	require.True(t, java.tryLock(t, 0, never))

	select {
	case <-hold.Context().Done():
	case <-time.After(twoLeases * 5 / 6):
		require.Fail(t, "the holder was not told by a renewal")
	}
	require.ErrorIs(t, context.Cause(hold.Context()), manager.ErrLost)
	require.ErrorIs(t, hold.Unlock(), manager.ErrLost)
	require.NoError(t, java.unlock(), "Go's late Unlock must not free Java's hold")
}
