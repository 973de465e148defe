package manager_test

import (
	"context"
	"log/slog"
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

// A badHandler runs itself in place of writing a line.
type badHandler func()

func (h badHandler) Enabled(context.Context, slog.Level) bool  { h(); return true }
func (h badHandler) Handle(context.Context, slog.Record) error { h(); return nil }
func (h badHandler) WithAttrs([]slog.Attr) slog.Handler        { h(); return h }
func (h badHandler) WithGroup(string) slog.Handler             { h(); return h }

func TestBadLogHandlerStallsNothing(t *testing.T) {
	for _, how := range []string{"blocks", "panics"} {
		synctest.Test(t, func(t *testing.T) {
			var entered atomic.Int64
			srv := managertest.NewServer(t)
			m := srv.Manager(manager.Config{Logger: slog.New(badHandler(func() {
				if entered.Add(1); how == "panics" {
					panic("user code")
				}
				<-t.Context().Done()
			}))})
			for range 20 {
				h := lock(t, m, "job")
				srv.Lose("job")
				requireOnly(t, h.Unlock(), manager.ErrLost)
			}
			began := time.Now()
			require.NoError(t, m.Close(t.Context()))
			require.Less(t, time.Since(began), time.Second)
			require.Positive(t, entered.Load())
			if how == "blocks" {
				require.EqualValues(t, 1, entered.Load(), "goroutines in the handler")
			}
		})
	}
}
