package manager_test

import (
	"context"
	"strconv"
	"testing"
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

// collect returns each sum, each gauge, and each histogram's count, by name and labels.
func collect(t *testing.T, reader metric.Reader) map[string]int64 {
	t.Helper()
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	values := map[string]int64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		key := func(labels attribute.Set) string {
			return m.Name + "{" + labels.Encoded(attribute.DefaultEncoder()) + "}"
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				values[key(point.Attributes)] = point.Value
			}
		case metricdata.Gauge[float64]:
			for _, point := range data.DataPoints {
				values[key(point.Attributes)] = int64(point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				values[key(point.Attributes)] = int64(point.Count)
			}
		}
	}
	return values
}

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

func TestStatsNameTheHottestLocks(t *testing.T) {
	t.Parallel()
	m := managertest.NewServer(t).Manager(manager.Config{Prefix: "app:"})
	for waiters := range 13 {
		lock(t, m, strconv.Itoa(waiters))
		for range waiters {
			goLock(t.Context(), m, strconv.Itoa(waiters))
		}
	}
	eventually(t, "they all wait", func() bool { return m.Stats().Waiters == 78 })
	queues := m.Stats().LongestQueues
	require.Len(t, queues, 10)
	require.Equal(t, []manager.Queue{{Name: "12", Waiters: 12}, {Name: "3", Waiters: 3}}, []manager.Queue{queues[0], queues[9]})
}
