package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// scope is the name of the tracer and of the meter.
const scope = "github.com/actorlock/actorlock"

// Config says where a Recorder sends what it records. Package manager documents the fields.
type Config struct {
	MeterProvider  metric.MeterProvider     // nil turns metrics off
	TracerProvider trace.TracerProvider     // nil turns spans off
	MetricLabel    func(name string) string // nil if names have no kinds
	Logger         *slog.Logger             // gets warnings; never nil
}

// A Recorder records one manager's waits and holds. With no provider it only counts
// outcomes, and reads no clock. Once Start has returned, it is safe for concurrent use.
type Recorder struct {
	outcomes [numOutcomes]atomic.Int64 // how many waits have ended in each way

	tracer trace.Tracer // nil if tracing is off

	// These are nil or zero if metrics are off.
	waitTime metric.Float64Histogram // from the start of a wait to its end
	holdTime metric.Float64Histogram // from a grant to its last Unlock
	kinds    *kinds                  // gives the labels of both histograms
	started  time.Time               // the instant from which every Stamp counts
	member   *member                 // the manager's part in its provider's totals
}

// A Stamp is an instant, as the time since a Recorder started. Every hold has one, so size
// matters, and it is a third of the size of a time.Time.
type Stamp time.Duration

// Start begins to record. It is a method and not a constructor, since the provider may read source
// before Start returns. source then asks r for its counts, so it must have r already.
//
// If the provider fails to make an instrument, Start logs a warning, and locks work as usual.
func (r *Recorder) Start(cfg Config, source Source) {
	if cfg.TracerProvider != nil {
		r.tracer = cfg.TracerProvider.Tracer(scope)
	}
	if cfg.MeterProvider == nil {
		return
	}
	r.kinds = newKinds(cfg)
	meter := cfg.MeterProvider.Meter(scope)
	waitTime, waitErr := newHistogram(meter, "actorlock.wait.duration", "Time spent waiting for a lock, by outcome.")
	holdTime, holdErr := newHistogram(meter, "actorlock.hold.duration", "Time from a grant to its last Unlock.")
	totals := totalsOf(cfg.MeterProvider)
	totalsErr := totals.register(meter)
	r.member = totals.add(source, r.kinds)
	if err := errors.Join(waitErr, holdErr, totalsErr); err != nil {
		cfg.Logger.Warn("actorlock: some metrics will not be recorded", "error", err)
	}
	r.waitTime = waitTime
	r.holdTime = holdTime
	r.started = time.Now()
}

// Close makes the provider let go of the Source, but keep its final counts. It may be
// called again, and then adds what the Source has counted in between.
func (r *Recorder) Close() {
	if r.member != nil {
		r.member.close()
	}
}

// Waits returns how many waits have ended with that outcome.
func (r *Recorder) Waits(o Outcome) int64 { return r.outcomes[o].Load() }

// newHistogram returns a histogram of durations, in seconds.
func newHistogram(meter metric.Meter, name, description string) (metric.Float64Histogram, error) {
	return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 30, 60, 300))
}

// A Wait is the record of one wait for a lock. Call End on it, once.
type Wait struct {
	recorder *Recorder  // the one that began it; never nil
	began    time.Time  // may be zero if metrics are off
	kind     *kind      // nil if metrics are off
	span     trace.Span // nil if tracing is off
}

// BeginWait records that a wait for name begins now.
func (r *Recorder) BeginWait(ctx context.Context, name string) Wait {
	return r.BeginWaitAt(ctx, name, time.Time{})
}

// BeginWaitAt records that a wait for name began earlier. The zero time stands for now.
func (r *Recorder) BeginWaitAt(ctx context.Context, name string, began time.Time) Wait {
	w := Wait{recorder: r, began: began}
	if r.waitTime != nil {
		w.kind = r.kinds.of(name)
		if began.IsZero() {
			w.began = time.Now()
		}
	}
	if r.tracer != nil {
		label := attribute.String("actorlock.name", validUTF8(name))
		_, w.span = r.tracer.Start(ctx, "actorlock.wait", trace.WithAttributes(label), trace.WithTimestamp(began))
	}
	return w
}

// End records that the wait has ended with err. It returns when that was, for
// [Recorder.EndHold], or 0 if metrics are off.
func (w Wait) End(ctx context.Context, err error) (ended Stamp) {
	r := w.recorder
	outcome := OutcomeOf(err)
	r.outcomes[outcome].Add(1)
	if r.waitTime != nil {
		now := time.Now()
		ended = Stamp(now.Sub(r.started))
		r.waitTime.Record(ctx, now.Sub(w.began).Seconds(), w.kind.ofWait[outcome]...)
	}
	if w.span != nil {
		w.span.SetAttributes(outcome.attribute())
		if outcome == Unavailable || outcome == Rejected {
			w.span.SetStatus(codes.Error, validUTF8(err.Error()))
		}
		w.span.End()
	}
	return ended
}

// EndHold records that a hold of name ends now. granted is what [Wait.End] returned for it.
func (r *Recorder) EndHold(ctx context.Context, name string, granted Stamp) {
	if r.holdTime == nil {
		return
	}
	held := time.Since(r.started) - time.Duration(granted)
	r.holdTime.Record(ctx, held.Seconds(), r.kinds.of(name).ofHold...)
}

// validUTF8 makes text safe to export. OTLP rejects a whole batch for one string that is not UTF-8.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
