package manager_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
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

// A witness notices, without Redis, more holders than there is room for.
type witness struct {
	capacity          int64 // what the weights of visitAs may add up to; visit needs none
	room              overlap.Room
	overlaps, entries atomic.Int64
}

// visit is the critical section of an exclusive lock.
func (w *witness) visit(context.Context) error {
	w.passThrough(overlap.Writer, 20*time.Microsecond)
	return nil
}

// visitAs returns the critical section of a sharer. A writer's weight is the whole capacity.
func (w *witness) visitAs(weight int64, stay time.Duration) func(context.Context) error {
	return func(context.Context) error {
		w.passThrough(overlap.Share(weight, w.capacity), stay)
		return nil
	}
}

func (w *witness) passThrough(pass overlap.Pass, stay time.Duration) {
	if allowed, _ := w.room.Enter(pass); !allowed {
		w.overlaps.Add(1)
	}
	w.entries.Add(1)
	time.Sleep(stay)
	w.room.Leave(pass, 0)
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
