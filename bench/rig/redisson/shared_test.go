//go:build redisson

package redisson_test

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

func (f *fleet) eachSharing(t *testing.T, test func(t *testing.T, name string, share manager.Option)) {
	f.run(t, "readers", func(t *testing.T, name string) { test(t, name, manager.WithShared()) })
	f.run(t, "permits", func(t *testing.T, name string) { test(t, name, manager.WithLimit(3)) })
}

// To shared holds, an RLock is a writer.
func (f *fleet) javaIsAWriter(t *testing.T, name string, share manager.Option) {
	managers, java := []*manager.Manager{f.manager(t), f.manager(t)}, f.java.open(t, plain, name)
	holds := []*manager.Hold{lock(t, managers[0], name, share), lock(t, managers[1], name, share)}
	for _, hold := range holds {
		require.False(t, java.tryLock(t, 0, never))
		require.NoError(t, hold.Unlock())
	}

	f.wake(t, name, java.lock, lock(t, managers[0], name, share).Unlock)
	require.NoError(t, java.unlock())

	// Only the first in line listens to Java, and yet both must enter.
	require.True(t, java.tryLock(t, 0, never))
	errs := make([]error, len(managers))
	f.wake(t, name, func() error {
		var waits sync.WaitGroup
		for i, m := range managers {
			waits.Go(func() { holds[i], errs[i] = m.Lock(context.Background(), name, share, manager.WithWait(patience)) })
		}
		waits.Wait()
		return errors.Join(errs...)
	}, func() error {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			status, err := managers[0].Status(context.Background(), name)
			require.NoError(t, err)
			assert.Equal(t, len(managers), status.WaitingProcesses)
		}, patience, 5*time.Millisecond)
		return java.unlock()
	})
	for _, hold := range holds {
		require.NoError(t, hold.Unlock())
	}
}

// Our shared lock is not Redisson's, so neither half of an RReadWriteLock may join it, or be joined.
func (f *fleet) readWriteLockIsKeptOut(t *testing.T, name string, share manager.Option) {
	m := f.manager(t)
	for _, k := range []kind{read, write} {
		java := f.java.open(t, k, name)
		hold := lock(t, m, name, share)
		require.False(t, java.tryLock(t, 0, never), k)
		require.NoError(t, hold.Unlock())

		require.True(t, java.tryLock(t, 0, never), k)
		_, err := m.TryLock(t.Context(), name, share)
		require.ErrorIs(t, err, manager.ErrNotAcquired, k)
		require.NoError(t, java.unlock())
	}
}
