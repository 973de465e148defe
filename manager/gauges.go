package manager

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/actorlock/actorlock/scripts"
)

// A census is the holds of one or more managers at one moment, by the label of their kind.
type census map[string]heldNow

// heldNow is what a census has found of one kind.
type heldNow struct {
	kind   *kind         // that of any manager which has this label
	holds  int64         // how many there are
	oldest time.Duration // the age of the oldest, or 0 if there are none
}

func (c census) add(k *kind, holds int, age time.Duration) {
	found := c[k.label]
	c[k.label] = heldNow{kind: k, holds: found.holds + int64(holds), oldest: max(found.oldest, age)}
}

// countHolds adds m's holds to c.
func (m *Manager) countHolds(c census) {
	kinds := m.telemetry.kinds
	for _, k := range kinds.all() {
		c.add(k, 0, 0) // so that a gauge falls to 0, and does not vanish
	}
	for _, h := range m.actors.Holdings() {
		if !scripts.IsPoolKey(h.Key) {
			c.add(kinds.of(m.nameOf(h.Key)), h.Holds, time.Since(h.Since))
		}
	}
}

// gauges are the instruments that show a census.
type gauges struct {
	holds  metric.Int64ObservableUpDownCounter // OpenTelemetry's gauge for what can be summed
	oldest metric.Float64ObservableGauge       // in seconds
}

func newGauges(meter metric.Meter) (gauges, error) {
	holds, holdsErr := meter.Int64ObservableUpDownCounter("actorlock.holds",
		metric.WithUnit("{hold}"), metric.WithDescription("Holds that are valid now."))
	oldest, oldestErr := meter.Float64ObservableGauge("actorlock.hold.oldest_age",
		metric.WithUnit("s"), metric.WithDescription("Time since the grant of the oldest hold, or 0 if there is none."))
	return gauges{holds: holds, oldest: oldest}, errors.Join(holdsErr, oldestErr)
}

func (g gauges) report(o metric.Observer, c census) {
	for _, found := range c {
		o.ObserveInt64(g.holds, found.holds, found.kind.ofGauges)
		o.ObserveFloat64(g.oldest, found.oldest.Seconds(), found.kind.ofGauges)
	}
}
