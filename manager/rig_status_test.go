package manager_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/actorlock/actorlock/manager"
)

func requirePingSays(t *testing.T, m *manager.Manager, cause string) {
	t.Helper()
	err := m.Ping(t.Context())
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, cause)
}

func listNames(t *testing.T, m *manager.Manager) (names []string, err error) {
	for status, err := range m.List(t.Context(), "") {
		if err != nil {
			return names, err
		}
		names = append(names, status.Name)
	}
	return names, nil
}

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

func status(t testing.TB, m *manager.Manager, name string) manager.Status {
	t.Helper()
	s, err := m.Status(context.Background(), name)
	require.NoError(t, err)
	return s
}

func listed(t *testing.T, m *manager.Manager, prefix string) map[string]manager.Status {
	t.Helper()
	locks := map[string]manager.Status{}
	for entry, err := range m.List(t.Context(), prefix) {
		require.NoError(t, err)
		require.NotContains(t, locks, entry.Name)
		locks[entry.Name] = entry.Status
	}
	return locks
}

// listError returns what ends a listing.
func listError(ctx context.Context, m *manager.Manager) (err error) {
	for _, err = range m.List(ctx, "") {
	}
	return err
}

func forceUnlock(t *testing.T, m *manager.Manager, name string) {
	t.Helper()
	removed, err := m.ForceUnlock(t.Context(), name)
	require.NoError(t, err)
	require.True(t, removed)
}

// awaitAsked returns once Redis has answered a call for h, whose actor has done all that was due before.
func awaitAsked(t *testing.T, h *manager.Hold) {
	t.Helper()
	require.NoError(t, h.Extend(t.Context(), 2*never))
}

// requireBlames checks that err is a refusal that names owner, and has each of parts.
func requireBlames(t *testing.T, err error, owner string, parts ...string) {
	t.Helper()
	requireOnly(t, err, manager.ErrNotAcquired)
	e, _ := errors.AsType[*manager.Error](err)
	require.Equal(t, owner, e.Owner)
	if owner != "" {
		require.ErrorContains(t, err, strconv.Quote(owner))
	}
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

func awaitWaitingProcesses(t *testing.T, m *manager.Manager, n int) {
	t.Helper()
	eventually(t, "the processes queue", func() bool { return status(t, m, "job").WaitingProcesses == n })
}
