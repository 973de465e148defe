package telemetry

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"
)

// A census is the holds of one or more managers at one moment, by the label of their kind.
type census map[string]heldNow

// heldNow is what a census has found of one kind.
type heldNow struct {
	kind   *kind         // gives the attributes; any manager's kind with this label will do
	holds  int64         // how many there are
	oldest time.Duration // the age of the oldest, or 0 if there are none
}

// add counts so many more holds of a kind, of which the oldest has that age.
func (c census) add(k *kind, holds int, age time.Duration) {
	found := c[k.label]
	found.kind = k
	found.holds += int64(holds)
	found.oldest = max(found.oldest, age)
	c[k.label] = found
}

// count adds the holds of one manager, whose names have those kinds.
func (c census) count(source Source, kinds *kinds) {
	for _, k := range kinds.all() {
		c.add(k, 0, 0) // so that a gauge falls to 0, and does not vanish
	}
	for h := range source.Holdings() {
		c.add(kinds.of(h.Name), h.Holds, time.Since(h.Since))
	}
}

// gauges are the instruments that show a census.
type gauges struct {
	holds  metric.Int64ObservableUpDownCounter // how many holds there are; this is OpenTelemetry's gauge for what can be summed
	oldest metric.Float64ObservableGauge       // the age of the oldest, in seconds
}

func newGauges(meter metric.Meter) (gauges, error) {
	holds, holdsErr := meter.Int64ObservableUpDownCounter("actorlock.holds",
		metric.WithUnit("{hold}"), metric.WithDescription("Holds that are valid now."))
	oldest, oldestErr := meter.Float64ObservableGauge("actorlock.hold.oldest_age",
		metric.WithUnit("s"), metric.WithDescription("Time since the grant of the oldest hold, or 0 if there is none."))
	return gauges{holds: holds, oldest: oldest}, errors.Join(holdsErr, oldestErr)
}

// report gives o the value of both gauges, for each kind in c.
func (g gauges) report(o metric.Observer, c census) {
	for _, found := range c {
		o.ObserveInt64(g.holds, found.holds, found.kind.ofGauges)
		o.ObserveFloat64(g.oldest, found.oldest.Seconds(), found.kind.ofGauges)
	}
}
