package manager_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A fuse is user code that fails when it runs for the nth time.
type fuse struct {
	left atomic.Int64
	fail func()
}

func (f *fuse) burn() {
	if f.left.Add(-1) == 0 {
		f.fail()
	}
}

type (
	fusedContext struct {
		context.Context
		*fuse
	}
	fusedTracing struct {
		tracenoop.TracerProvider
		*fuse
	}
	fusedTracer struct {
		tracenoop.Tracer
		*fuse
	}
	fusedSpan struct {
		tracenoop.Span
		*fuse
	}
	fusedMetrics struct {
		metricnoop.MeterProvider
		*fuse
	}
	fusedMeter struct {
		metricnoop.Meter
		*fuse
	}
	fusedHistogram struct {
		metricnoop.Float64Histogram
		*fuse
	}
)

func (c fusedContext) Done() <-chan struct{} { c.burn(); return c.Context.Done() }
func (c fusedContext) Err() error            { c.burn(); return c.Context.Err() }
func (c fusedContext) Value(key any) any     { c.burn(); return c.Context.Value(key) }

func (p fusedTracing) Tracer(string, ...trace.TracerOption) trace.Tracer {
	return fusedTracer{fuse: p.fuse}
}

func (t fusedTracer) Start(ctx context.Context, _ string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	t.burn()
	return ctx, fusedSpan{fuse: t.fuse}
}

func (s fusedSpan) End(...trace.SpanEndOption) { s.burn() }

func (p fusedMetrics) Meter(string, ...metric.MeterOption) metric.Meter {
	return fusedMeter{fuse: p.fuse}
}

func (m fusedMeter) Float64Histogram(string, ...metric.Float64HistogramOption) (metric.Float64Histogram, error) {
	return fusedHistogram{fuse: m.fuse}, nil
}

func (h fusedHistogram) Record(context.Context, float64, ...metric.RecordOption) { h.burn() }

// usesOfALock give back all that they are given, even if they are cut short.
var usesOfALock = map[string]func(context.Context, *manager.Manager){
	"Do": func(ctx context.Context, m *manager.Manager) { _ = m.Do(ctx, "x", nothing) },
	"nested": func(ctx context.Context, m *manager.Manager) {
		_ = m.Do(ctx, "x", func(inner context.Context) error {
			return m.Do(fusedContext{inner, ctx.(fusedContext).fuse}, "x", context.Cause)
		})
	},
	"Transfer": func(ctx context.Context, m *manager.Manager) {
		_ = m.Do(ctx, "x", func(inner context.Context) error {
			ticket, _ := manager.FromContext(inner, "x").Transfer(ctx, 100*time.Millisecond)
			h, err := m.Resume(ctx, "x", ticket)
			defer func() { _ = h.Unlock() }()
			return err
		})
	},
	"LockAny": func(ctx context.Context, m *manager.Manager) {
		_, _ = m.Lock(context.Background(), "x", manager.WithFixedLease(100*time.Millisecond)) // so that it waits
		h, _ := m.LockAny(ctx, []string{"x"})
		_ = h.Unlock()
	},
	"LockAll": func(ctx context.Context, m *manager.Manager) {
		_ = m.Do(ctx, "y", func(ctx context.Context) error {
			h, err := m.LockAll(ctx, []string{"w", "x", "y", "z"}, manager.WithFixedLease(never))
			defer func() { _ = h.Unlock() }()
			return err
		})
	},
}

func TestUserCodeThatFailsLeavesNothingHeld(t *testing.T) {
	for how, fail := range map[string]func(){"panic": func() { panic("user code") }, "Goexit": runtime.Goexit} {
		for name, use := range usesOfALock {
			t.Run(how+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					srv, f := managertest.NewServer(t), &fuse{fail: fail}
					m := srv.Manager(manager.Config{TracerProvider: fusedTracing{fuse: f}, MeterProvider: fusedMetrics{fuse: f}})
					for n := int64(1); f.left.Load() <= 0; n++ { // until a run outlasts the fuse
						f.left.Store(n)
						go func() {
							defer func() { _ = recover() }()
							use(fusedContext{t.Context(), f}, m)
						}()
						time.Sleep(time.Second)
						require.Empty(t, srv.Held(), "after a failure at step %d", n)
						require.Zero(t, m.Stats().Actors, "after a failure at step %d", n)
					}
				})
			})
		}
	}
}

// A recycledContext has a channel of its own, so package context follows it with a goroutine.
// It panics once its request is over.
type recycledContext struct {
	context.Context
	done chan struct{}
	over atomic.Bool
}

func (c *recycledContext) use() {
	if c.over.Load() {
		panic("the request is over")
	}
}

func (c *recycledContext) Done() <-chan struct{} { c.use(); return c.done }
func (c *recycledContext) Err() error            { c.use(); return nil }
func (c *recycledContext) Value(any) any         { c.use(); return nil }

func TestContextThatPanicsOnceItHasEndedOnlyEndsTheHolds(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	request := &recycledContext{Context: context.Background(), done: make(chan struct{})}
	one, err := m.Lock(request, "one")
	require.NoError(t, err)
	all, err := m.LockAll(request, []string{"a", "b"})
	require.NoError(t, err)
	contexts := []context.Context{one.Context(), all.Context()}

	request.over.Store(true)
	close(request.done)
	for _, ctx := range contexts {
		requireEnds(t, ctx, context.Canceled)
	}
	unlockEach(t, one, all)
}

// A pooledContext panics once its request is over, as some web frameworks' do.
type pooledContext struct {
	context.Context
	over *atomic.Bool
}

func (c pooledContext) Done() <-chan struct{} {
	if c.over.Load() {
		panic("the context is back in its pool")
	}
	return c.Context.Done()
}

func TestContextThatPanicsAfterItsRequestEndsOnlyItsHold(t *testing.T) {
	for name, end := range map[string]struct {
		do    func(*testing.T, *manager.Manager)
		cause error
	}{
		"lease": {func(*testing.T, *manager.Manager) { time.Sleep(time.Minute) }, manager.ErrLost},
		"break": {func(t *testing.T, m *manager.Manager) {
			_, err := m.ForceUnlock(t.Context(), "job")
			require.NoError(t, err)
		}, manager.ErrLost},
		"close": {func(_ *testing.T, m *manager.Manager) { _ = m.Close(cancelled()) }, manager.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				m, request := w.open(manager.Config{}), pooledContext{t.Context(), new(atomic.Bool)}
				h, err := m.Lock(request, "job", manager.WithFixedLease(time.Minute))
				require.NoError(t, err)
				ctx := h.Context()
				request.over.Store(true)
				end.do(t, m)
				requireEnds(t, ctx, end.cause)
				time.Sleep(time.Minute)
				require.Zero(t, m.Stats().Actors)
			})
		})
	}
}
