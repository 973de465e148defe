package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A callbackKeeper is a provider that keeps what is registered with it.
type callbackKeeper struct {
	noop.MeterProvider
	callbacks []metric.Callback
}

type keptMeter struct {
	noop.Meter
	keeper *callbackKeeper
}

func (k *callbackKeeper) Meter(string, ...metric.MeterOption) metric.Meter {
	return keptMeter{keeper: k}
}

func (m keptMeter) RegisterCallback(f metric.Callback, _ ...metric.Observable) (metric.Registration, error) {
	m.keeper.callbacks = append(m.keeper.callbacks, f)
	return noop.Registration{}, nil
}

func openAndClose(t *testing.T, provider metric.MeterProvider) weak.Pointer[manager.Manager] {
	m, err := manager.Open("127.0.0.1:1", manager.Config{MeterProvider: provider})
	require.NoError(t, err)
	require.NoError(t, m.Close(t.Context()))
	return weak.Make(m)
}

func TestProviderGetsOneCallbackAndNothingIsKeptAlive(t *testing.T) {
	provider := new(callbackKeeper)
	for range 3 {
		m := openAndClose(t, provider)
		eventually(t, "the manager is collected", func() bool { runtime.GC(); return m.Value() == nil })
	}
	require.Len(t, provider.callbacks, 1)

	dropped := weak.Make(provider)
	eventually(t, "the provider is collected", func() bool { runtime.GC(); return dropped.Value() == nil })

	for range 2 {
		openAndClose(t, callbackKeeper{}.MeterProvider)
		openAndClose(t, struct {
			noop.MeterProvider
			incomparable []int
		}{})
	}
}

func TestMetricsAreSumsOverManagersOpenAndClosed(t *testing.T) {
	srv, reader := managertest.NewServer(t), sdk.NewManualReader()
	cfg := manager.Config{MeterProvider: sdk.NewMeterProvider(sdk.WithReader(reader))}
	a, b := srv.Manager(cfg), srv.Manager(cfg)
	requireFree(t, a, "x")
	lock(t, b, "y")
	for range 2 {
		require.NoError(t, a.Close(t.Context()))
		got := collect(t, reader)
		require.Equal(t, []int64{2, 1}, []int64{got["actorlock.grants{actorlock.source=redis}"], got["actorlock.actors{}"]})
	}
}

func TestHoldIsTimedFromItsGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := sdk.NewManualReader()
		m := managertest.NewServer(t).Manager(manager.Config{MeterProvider: sdk.NewMeterProvider(sdk.WithReader(reader))})
		time.Sleep(time.Minute)
		h := lock(t, m, "job")
		time.Sleep(3 * time.Second)
		unlockEach(t, h)
		require.Equal(t, 3.0, measured[metricdata.Histogram[float64]](t, reader, "actorlock.hold.duration").DataPoints[0].Sum)
	})
}

func measured[T metricdata.Aggregation](t *testing.T, reader sdk.Reader, name string) T {
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	metrics := data.ScopeMetrics[0].Metrics
	return metrics[slices.IndexFunc(metrics, func(m metricdata.Metrics) bool { return m.Name == name })].Data.(T)
}

func TestCallsThatWaitToBeSentShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dialing = time.Second
		server, reader := miniredis.NewMiniRedis(), sdk.NewManualReader()
		t.Cleanup(server.Close)
		m := open(t, manager.Config{MeterProvider: sdk.NewMeterProvider(sdk.WithReader(reader)), ClientOption: func(opt *rueidis.ClientOption) {
			single(opt)
			opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
				time.Sleep(dialing)
				return server.Dial()
			}
		}}, "127.0.0.1:1")
		x, y := goLock(t.Context(), m, "x"), goLock(t.Context(), m, "y")
		synctest.Wait()
		require.Equal(t, 2, m.Stats().UnsentCalls)
		require.EqualValues(t, 2, collect(t, reader)["actorlock.redis.unsent{}"])

		unlockEach(t, granted(t, x), granted(t, y))
		require.Zero(t, m.Stats().UnsentCalls)
		require.Equal(t, 2*dialing, m.Stats().SendWait)
		require.Equal(t, 2*dialing.Seconds(), measured[metricdata.Sum[float64]](t, reader, "actorlock.redis.send_wait").DataPoints[0].Value)
	})
}
