package manager_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// Exporters add any unit to a metric's name, but for one in braces.
func TestEveryMetricHasAUnitThatKeepsItsName(t *testing.T) {
	t.Parallel()
	reader := sdk.NewManualReader()
	requireFree(t, managertest.NewServer(t).Manager(manager.Config{MeterProvider: sdk.NewMeterProvider(sdk.WithReader(reader))}), "job")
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
