//go:build redisson

package redisson_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

const (
	// patience bounds every wait for something that must happen.
	patience = 30 * time.Second
	// never is a lease or a recheck that no test lives to see.
	never = time.Hour
	// shortLease is for tests that outlast a lease. It is also Java's watchdog timeout.
	shortLease = 3 * time.Second
)

// A fleet is a JVM, and the Redis that it shares with Go.
type fleet struct {
	java      *jvm
	urls      []string // for Go; several mean Redlock
	primaries redistest.Group
}

// run runs a subtest with a lock name of its own.
func (f *fleet) run(t *testing.T, title string, test func(t *testing.T, name string)) {
	t.Run(title, func(t *testing.T) { test(t, t.Name()) })
}

// manager returns a manager that never rechecks, so that its waiters move only
// on a message or at the end of the holder's lease.
func (f *fleet) manager(t *testing.T) *manager.Manager {
	t.Helper()
	m, err := openManager(f.urls, manager.Config{Lease: never, Recheck: never})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shortLease)
		defer cancel()
		assert.NoError(t, m.Close(ctx))
	})
	return m
}

func openManager(urls []string, cfg manager.Config) (*manager.Manager, error) {
	if len(urls) > 1 {
		return manager.OpenRedlock(urls, cfg)
	}
	return manager.Open(urls[0], cfg)
}

func lock(t *testing.T, m *manager.Manager, name string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	hold, err := m.Lock(t.Context(), name, append(opts, manager.WithWait(patience))...)
	require.NoError(t, err)
	return hold
}

func requireTaken(t *testing.T, m *manager.Manager, name string) {
	t.Helper()
	_, err := m.TryLock(t.Context(), name)
	require.ErrorIs(t, err, manager.ErrNotAcquired)
}
