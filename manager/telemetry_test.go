package manager_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestMetricsSpansAndStatsAgree(t *testing.T) {
	t.Parallel()
	srv := managertest.NewServer(t)
	reader, spans := metric.NewManualReader(), tracetest.NewSpanRecorder()
	tracing := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	m := srv.Manager(manager.Config{
		Turn: time.Minute, Timeout: time.Second, Recheck: never, Logger: new(logbook).logger(),
		MeterProvider: metric.NewMeterProvider(metric.WithReader(reader)), TracerProvider: tracing,
	})

	ctx, request := tracing.Tracer("test").Start(t.Context(), "request")
	h, err := m.Lock(ctx, "job\xff")
	require.NoError(t, err)
	require.NoError(t, m.Do(h.Context(), "job\xff", nothing))
	next := queueUp(t, m, "job\xff")
	requireTaken(t, m, "job\xff")
	require.NoError(t, h.Unlock())
	h = granted(t, next)
	require.ErrorIs(t, m.Do(cancelled(), "job", nothing), context.Canceled)
	srv.Down()
	requireOnly(t, m.Do(t.Context(), "job", nothing, manager.WithWait(0)), manager.ErrUnavailable)
	requireOnly(t, h.Extend(t.Context(), never), manager.ErrUnavailable)
	srv.Lose("job\xff")
	srv.Up()
	awaitIdle(t, m)
	lock(t, srv.Manager(manager.Config{}), "theirs")
	queueUp(t, m, "theirs")

	got, stats := collect(t, reader), m.Stats()
	require.Positive(t, stats.FailedRenewals)
	require.Positive(t, got["actorlock.redis.queries{}"], "queueUp reads the lock")
	require.InDelta(t, stats.RedisCalls, got["actorlock.redis.calls{}"], 1)
	require.Equal(t, map[string]int64{
		"actorlock.wait.duration{actorlock.outcome=acquired}":     2,
		"actorlock.wait.duration{actorlock.outcome=not_acquired}": 1,
		"actorlock.wait.duration{actorlock.outcome=unavailable}":  1,
		"actorlock.wait.duration{actorlock.outcome=canceled}":     1,
		"actorlock.hold.duration{}":                               1,
		"actorlock.grants{actorlock.source=redis}":                1,
		"actorlock.grants{actorlock.source=local}":                1,
		"actorlock.redis.calls{}":                                 got["actorlock.redis.calls{}"],
		"actorlock.redis.queries{}":                               got["actorlock.redis.queries{}"],
		"actorlock.redis.unsent{}":                                got["actorlock.redis.unsent{}"],
		"actorlock.renewals.failed{}":                             stats.FailedRenewals,
		"actorlock.lost{}":                                        1,
		"actorlock.actors{}":                                      1,
		"actorlock.holds{}":                                       0,
		"actorlock.hold.oldest_age{}":                             0,
		"actorlock.waiters{}":                                     1,
		"actorlock.subscriptions{}":                               1,
	}, got)
	require.Equal(t, manager.Stats{
		Process: stats.Process, RedisCalls: stats.RedisCalls, FailedRenewals: stats.FailedRenewals,
		UnsentCalls: stats.UnsentCalls, SendWait: stats.SendWait,
		Acquired: 2, NotAcquired: 1, Unavailable: 1, Canceled: 1, RedisGrants: 1, LocalHandoffs: 1, Lost: 1,
		Actors: 1, Waiters: 1, Subscriptions: 1, LongestQueues: []manager.Queue{{Name: "theirs", Waiters: 1}},
	}, stats)

	ended := spans.Ended()
	require.Len(t, ended, 5)
	require.Equal(t, "actorlock.wait", ended[0].Name())
	require.Equal(t, request.SpanContext(), ended[0].Parent())
	require.Equal(t, []attribute.KeyValue{
		attribute.String("actorlock.name", "job\uFFFD"), attribute.String("actorlock.outcome", "acquired"),
	}, ended[0].Attributes())
	require.Equal(t, codes.Error, ended[4].Status().Code)

	require.NoError(t, m.Close(t.Context()))
	got = collect(t, reader)
	require.Equal(t, []int64{0, 1}, []int64{got["actorlock.actors{}"], got["actorlock.lost{}"]}, "the last export has the counts")
}

// Exporters add any unit to a metric's name, but for one in braces.
func TestEveryMetricHasAUnitThatKeepsItsName(t *testing.T) {
	t.Parallel()
	reader := metric.NewManualReader()
	requireFree(t, managertest.NewServer(t).Manager(manager.Config{MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))}), "job")
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	units := map[string]string{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		units[m.Name] = m.Unit
	}
	require.Equal(t, map[string]string{
		"actorlock.wait.duration": "s", "actorlock.hold.duration": "s", "actorlock.hold.oldest_age": "s", "actorlock.holds": "{hold}", "actorlock.redis.send_wait": "s",
		"actorlock.redis.calls": "{call}", "actorlock.redis.unsent": "{call}", "actorlock.grants": "{grant}",
		"actorlock.renewals.failed": "{renewal}", "actorlock.lost": "{hold}", "actorlock.actors": "{actor}",
		"actorlock.waiters": "{caller}", "actorlock.subscriptions": "{subscription}", "actorlock.redis.queries": "{call}",
	}, units)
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
