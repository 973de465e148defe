package manager_test

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/actorlock/actorlock/manager"
)

// metered returns settings with a meter, and a function that collects the series which start with a prefix.
func metered(label func(string) string) (manager.Config, func(t *testing.T, prefix string) map[string]int64) {
	reader := metric.NewManualReader()
	cfg := manager.Config{Prefix: "app:", MetricLabel: label, MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))}
	return cfg, func(t *testing.T, prefix string) map[string]int64 {
		values := collect(t, reader)
		maps.DeleteFunc(values, func(series string, _ int64) bool { return !strings.HasPrefix(series, prefix) })
		return values
	}
}

func beforeColon(name string) string {
	if kind, _, ok := strings.Cut(name, ":"); ok {
		return kind
	}
	return ""
}

func TestGaugesShowHoldsAndTheOldestByKind(t *testing.T) {
	cfg, series := metered(beforeColon)
	withLog(t, cfg, func(t *testing.T, m *logged) {
		other := m.server.Manager(cfg)
		oldest := lock(t, m.Manager, "order:1")
		inner := granted(t, goLock(oldest.Context(), m.Manager, "order:1")) // a re-entry is no hold of its own
		time.Sleep(5 * time.Second)
		lock(t, other, "order:2")
		lock(t, m.Manager, "config:1", manager.WithShared())
		time.Sleep(2 * time.Second)
		lock(t, m.Manager, "config:1", manager.WithShared())
		lock(t, m.Manager, "plain")
		goLockAny(t.Context(), m.Manager, []string{"order:2"}) // whose turnstile is no hold either
		time.Sleep(time.Second)

		require.Equal(t, map[string]int64{
			"actorlock.holds{actorlock.kind=order}":            2,
			"actorlock.holds{actorlock.kind=config}":           2,
			"actorlock.holds{}":                                1,
			"actorlock.hold.oldest_age{actorlock.kind=order}":  8,
			"actorlock.hold.oldest_age{actorlock.kind=config}": 3,
			"actorlock.hold.oldest_age{}":                      1,
		}, series(t, "actorlock.hold"))

		unlockEach(t, inner, oldest)
		m.server.Lose("config:1")
		require.Equal(t, map[string]int64{
			"actorlock.holds{actorlock.kind=order}":            1,
			"actorlock.holds{actorlock.kind=config}":           0,
			"actorlock.holds{}":                                1,
			"actorlock.hold.oldest_age{actorlock.kind=order}":  3,
			"actorlock.hold.oldest_age{actorlock.kind=config}": 0,
			"actorlock.hold.oldest_age{}":                      1,
			"actorlock.hold.duration{actorlock.kind=order}":    1,
		}, series(t, "actorlock.hold"))
	})
}

func TestEveryWayToLockHasItsKind(t *testing.T) {
	cfg, series := metered(beforeColon)
	withLog(t, cfg, func(t *testing.T, m *logged) {
		l := m.Locker()
		require.NoError(t, l.Lock(t.Context(), "locker:1"))
		requireTaken(t, m.Manager, "locker:1")
		require.NoError(t, l.Unlock(t.Context(), "locker:1"))
		unlockEach(t, granted(t, goLockAll(t.Context(), m.Manager, []string{"all:1", "all:2"})))
		unlockEach(t, lockAny(t, m.Manager, []string{"any:1", "any:2"}))
		transfer(t, lock(t, m.Manager, "\xff:1"), never)

		require.Equal(t, map[string]int64{
			"actorlock.wait.duration{actorlock.kind=locker,actorlock.outcome=acquired}":     1,
			"actorlock.wait.duration{actorlock.kind=locker,actorlock.outcome=not_acquired}": 1,
			"actorlock.wait.duration{actorlock.kind=all,actorlock.outcome=acquired}":        2,
			"actorlock.wait.duration{actorlock.kind=any,actorlock.outcome=acquired}":        1,
			"actorlock.wait.duration{actorlock.kind=\uFFFD,actorlock.outcome=acquired}":     1,
		}, series(t, "actorlock.wait.duration"))
		require.Equal(t, map[string]int64{
			"actorlock.hold.duration{actorlock.kind=locker}": 1,
			"actorlock.hold.duration{actorlock.kind=all}":    2,
			"actorlock.hold.duration{actorlock.kind=any}":    1,
			"actorlock.hold.duration{actorlock.kind=\uFFFD}": 1,
		}, series(t, "actorlock.hold.duration"))
	})
}

func TestBadLabelFunctionCostsNoLock(t *testing.T) {
	t.Parallel()
	const names = 110
	for warning, c := range map[string]struct {
		label         func(string) string
		kinds, others int
	}{
		"panicked": {func(string) string { panic("label") }, 1, names},
		"too long": {func(name string) string { return strings.Repeat(name, 101) }, 1, names},
		"too many": {func(name string) string { return name }, 101, names - 100},
	} {
		t.Run(warning, func(t *testing.T) {
			cfg, series := metered(c.label)
			withLog(t, cfg, func(t *testing.T, m *logged) {
				var holds []*manager.Hold
				for i := range names {
					holds = append(holds, lock(t, m.Manager, strconv.Itoa(i)))
				}
				held := series(t, "actorlock.holds")
				require.Len(t, held, c.kinds)
				require.EqualValues(t, c.others, held["actorlock.holds{actorlock.kind=other}"])
				unlockEach(t, holds...)
				require.Empty(t, m.server.Held())

				lines := m.warningsAfter(0)
				require.Len(t, lines, 1)
				require.Contains(t, lines[0], warning)
			})
		})
	}
}
