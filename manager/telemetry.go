package manager

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/actorlock/actorlock"

// An outcome is how a wait ended.
type outcome uint8

const (
	acquired outcome = iota
	notAcquired
	unavailable
	canceled
	refused
	outcomes // how many there are
)

var outcomeNames = [outcomes]string{"acquired", "not_acquired", "unavailable", "canceled", "refused"}

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return acquired
	case errors.Is(err, context.Canceled):
		return canceled
	case errors.Is(err, ErrNotAcquired):
		return notAcquired
	case errors.Is(err, ErrUnavailable):
		return unavailable
	case errors.Is(err, context.DeadlineExceeded):
		return canceled
	}
	return refused
}

func (o outcome) attribute() attribute.KeyValue {
	return attribute.String("actorlock.outcome", outcomeNames[o])
}

// telemetry records waits and holds. With no provider it only counts outcomes,
// and reads no clock.
type telemetry struct {
	outcomes [outcomes]atomic.Int64

	tracer             trace.Tracer            // nil if off
	waitTime, holdTime metric.Float64Histogram // nil if off
	kinds              *kinds                  // nil if off
	born               time.Time               // holds count from here
	source             *source                 // nil if off
}

// start begins to record for the providers in m's settings. A provider that refuses an
// instrument costs a warning, not the locks.
func (t *telemetry) start(m *Manager) {
	cfg := m.cfg
	if cfg.TracerProvider != nil {
		t.tracer = cfg.TracerProvider.Tracer(scope)
	}
	if cfg.MeterProvider == nil {
		return
	}
	t.kinds = newKinds(cfg)
	meter := cfg.MeterProvider.Meter(scope)
	waitTime, waitErr := seconds(meter, "actorlock.wait.duration", "Time spent waiting for a lock, by outcome.")
	holdTime, holdErr := seconds(meter, "actorlock.hold.duration", "Time from a grant to its last Unlock.")
	totals := totalsOf(cfg.MeterProvider)
	statsErr := totals.observe(meter)
	t.source = totals.add(m)
	if err := errors.Join(waitErr, holdErr, statsErr); err != nil {
		cfg.Logger.Warn("actorlock: some metrics will not be recorded", "error", err)
	}
	t.waitTime, t.holdTime, t.born = waitTime, holdTime, time.Now()
}

func (t *telemetry) close() {
	if t.source != nil {
		t.source.close()
	}
}

func seconds(meter metric.Meter, name, description string) (metric.Float64Histogram, error) {
	return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 30, 60, 300))
}

// A wait is the record of one wait for a lock.
type wait struct {
	*telemetry
	began time.Time  // zero if metrics are off
	kind  *kind      // nil if metrics are off
	span  trace.Span // nil if tracing is off
}

// beginWait takes the zero time for now.
func (t *telemetry) beginWait(ctx context.Context, name string, began time.Time) wait {
	w := wait{telemetry: t, began: began}
	if t.waitTime != nil {
		w.kind = t.kinds.of(name)
		if began.IsZero() {
			w.began = time.Now()
		}
	}
	if t.tracer != nil {
		// OTLP rejects a whole batch for one string that is not UTF-8.
		label := attribute.String("actorlock.name", strings.ToValidUTF8(name, "\uFFFD"))
		_, w.span = t.tracer.Start(ctx, "actorlock.wait", trace.WithAttributes(label), trace.WithTimestamp(began))
	}
	return w
}

// end returns the time since the telemetry was born, if the hold that may follow is to be timed.
func (w wait) end(ctx context.Context, err error) (since time.Duration) {
	o := outcomeOf(err)
	w.outcomes[o].Add(1)
	if w.waitTime != nil {
		now := time.Now()
		since = now.Sub(w.born)
		w.waitTime.Record(ctx, now.Sub(w.began).Seconds(), w.kind.ofWait[o]...)
	}
	if w.span != nil {
		w.span.SetAttributes(o.attribute())
		if o == unavailable || o == refused {
			w.span.SetStatus(codes.Error, strings.ToValidUTF8(err.Error(), "\uFFFD"))
		}
		w.span.End()
	}
	return since
}

// held records for how long h was held.
func (t *telemetry) held(h *nameHold) {
	if t.holdTime != nil {
		t.holdTime.Record(h.caller, (time.Since(t.born) - h.since).Seconds(), t.kinds.of(h.name).ofHold...)
	}
}
