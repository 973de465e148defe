//go:build redisson

package redisson_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// twoLeases is more than one renewal could cover.
const twoLeases = 2 * shortLease

func (f *fleet) javaRenews(t *testing.T, name string) {
	java := f.java.open(t, plain, name)
	require.NoError(t, java.lock())
	m, done := f.manager(t), make(chan error, 1)
	go func() {
		done <- m.Do(t.Context(), name, func(context.Context) error { return nil }, manager.WithWait(patience))
	}()

	select {
	case err := <-done:
		require.Fail(t, "Go's wait ended while Java held the lock", "error: %v", err)
	case <-time.After(twoLeases):
	}
	require.NoError(t, java.unlock())
	require.NoError(t, <-done)
}

func (f *fleet) goRenews(t *testing.T, name string) {
	hold := lock(t, f.manager(t), name, manager.WithRenewedLease(shortLease))
	require.False(t, f.java.open(t, plain, name).tryLock(t, twoLeases, watchdog))
	require.NoError(t, hold.Unlock())
}

func (f *fleet) javaExpires(t *testing.T, name string) {
	java, start := f.java.open(t, plain, name), time.Now()
	require.True(t, java.tryLock(t, 0, shortLease))

	hold := lock(t, f.manager(t), name)
	require.WithinRange(t, time.Now(), start.Add(shortLease), start.Add(twoLeases))
	require.ErrorContains(t, java.unlock(), notOwner)
	require.NoError(t, hold.Unlock(), "Java's late unlock must not free Go's hold")
}

func (f *fleet) goExpires(t *testing.T, name string) {
	java, start := f.java.open(t, plain, name), time.Now()
	hold := lock(t, f.manager(t), name, manager.WithFixedLease(shortLease))

	require.NoError(t, java.lock())
	require.ErrorIs(t, hold.Err(), manager.ErrLost)
	require.WithinRange(t, time.Now(), start.Add(shortLease), start.Add(twoLeases))
	require.ErrorIs(t, hold.Unlock(), manager.ErrLost)
	require.NoError(t, java.unlock(), "Go's late Unlock must not free Java's hold")
}
