//go:build load

package manager_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// TestLoadOfQueries has far more callers look at locks than a slow link can carry.
func TestLoadOfQueries(t *testing.T) {
	const callers = 40_000
	o := overload{lease: 4 * time.Second, roundTrip: 200 * time.Millisecond}
	m := open(t, manager.Config{Lease: o.lease}, o.reach(t, redistest.NewServer(t)))
	others := runtime.NumGoroutine() + callers
	holds := lockMany(t, m, "held", 100)

	// Many of these fail for lack of time, as they should.
	queries := []func(ctx context.Context, name string) error{
		func(ctx context.Context, name string) error { return errorOf(m.Status(ctx, name)) },
		func(ctx context.Context, name string) error { return errorOf(m.Parties(ctx, name)) },
		func(ctx context.Context, name string) error { return errorOf(m.Revoke(ctx, name, "nobody")) },
		func(ctx context.Context, name string) error {
			for _, err := range m.List(ctx, name) {
				return err
			}
			return nil
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var answered atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		query := queries[i%3]
		if i%1000 == 0 {
			query = queries[3] // a scan weighs as much as a hundred of the others
		}
		running.Go(func() {
			for ctx.Err() == nil {
				if query(ctx, "other"+strconv.Itoa(i)) == nil {
					answered.Add(1)
				}
			}
		})
	}
	lastFor(t, o.lease*7/6, others)
	assert.NoError(t, m.Ping(t.Context()))
	assert.NoError(t, m.Do(t.Context(), "free", nothing, manager.WithWait(0)))
	cancel()
	running.Wait()
	require.Positive(t, answered.Load())
	require.Less(t, m.Stats().UnsentCalls, len(holds)+1, "what nobody waits for is dropped")
	requireKept(t, m, holds)
}
