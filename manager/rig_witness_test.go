package manager_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// crowd shares the calls f(1) to f(n) among goroutines.
func crowd(goroutines, n int, f func(i int)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				f(i)
			}
		})
	}
	all.Wait()
}

// A witness notices two holders, without Redis.
type witness struct{ inside, overlaps, entries atomic.Int64 }

func (w *witness) visit(context.Context) error {
	if w.inside.Add(1) > 1 {
		w.overlaps.Add(1)
	}
	w.entries.Add(1)
	time.Sleep(20 * time.Microsecond)
	w.inside.Add(-1)
	return nil
}

// contend has goroutines of each manager take one name, and fails on an overlap or an error.
func contend(t *testing.T, managers []*manager.Manager, goroutines, rounds int, opts ...manager.Option) {
	t.Helper()
	var w witness
	var callers sync.WaitGroup
	for _, m := range managers {
		for range goroutines {
			callers.Go(func() {
				for range rounds {
					assert.NoError(t, m.Do(t.Context(), "hot", w.visit, append(opts[:len(opts):len(opts)], manager.WithWait(patience))...))
				}
			})
		}
	}
	callers.Wait()
	require.Zero(t, w.overlaps.Load())
	require.EqualValues(t, len(managers)*goroutines*rounds, w.entries.Load())
}

// A census notices, without Redis, more holders than there is room for. A writer
// takes all the room.
type census struct {
	room            int64
	used, overflows atomic.Int64
	entries         atomic.Int64
}

func (c *census) visit(weight int64, stay time.Duration) func(context.Context) error {
	return func(context.Context) error {
		if c.used.Add(weight) > c.room {
			c.overflows.Add(1)
		}
		c.entries.Add(1)
		time.Sleep(stay)
		c.used.Add(-weight)
		return nil
	}
}

// stream has ten goroutines in each manager take "job" over and over, until stop.
func stream(t *testing.T, managers []*manager.Manager, visit func(context.Context) error, opts ...manager.Option) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for _, m := range managers {
		before := m.Stats().Acquired
		for range 10 {
			callers.Go(func() {
				for ctx.Err() == nil {
					if err := m.Do(ctx, "job", visit, opts...); err != nil {
						assert.ErrorIs(t, err, context.Canceled)
					}
				}
			})
		}
		t.Cleanup(callers.Wait)
		eventually(t, "the stream flows", func() bool { return m.Stats().Acquired > before+10 })
	}
	return func() { cancel(); callers.Wait() }
}
