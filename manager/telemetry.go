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
	labels             [outcomes]metric.MeasurementOption
	stats              *atomic.Pointer[func() Stats] // all that the meter provider keeps alive
}

// start begins to record for the providers in cfg. A provider that refuses an
// instrument costs a warning, not the locks.
func (t *telemetry) start(cfg Config, stats func() Stats) {
	t.stats = new(atomic.Pointer[func() Stats])
	t.stats.Store(&stats)
	if cfg.TracerProvider != nil {
		t.tracer = cfg.TracerProvider.Tracer(scope)
	}
	if cfg.MeterProvider == nil {
		return
	}
	for o := range outcomes {
		t.labels[o] = metric.WithAttributeSet(attribute.NewSet(o.attribute()))
	}
	meter := cfg.MeterProvider.Meter(scope)
	waitTime, waitErr := seconds(meter, "actorlock.wait.duration", "Time spent waiting for a lock, by outcome.")
	holdTime, holdErr := seconds(meter, "actorlock.hold.duration", "Time from a grant to its last Unlock.")
	statsErr := observe(meter, t.stats)
	if err := errors.Join(waitErr, holdErr, statsErr); err != nil {
		cfg.Logger.Warn("actorlock: some metrics will not be recorded", "error", err)
	}
	t.waitTime, t.holdTime = waitTime, holdTime
}

// close lets go of the manager, but keeps its last counts on show. The final
// export often comes after Close, and a sum over managers must not fall.
func (t *telemetry) close(last Stats) {
	last.Actors, last.Waiters, last.Subscriptions = 0, 0, 0
	stats := func() Stats { return last }
	t.stats.Store(&stats)
}

func seconds(meter metric.Meter, name, description string) (metric.Float64Histogram, error) {
	return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 30, 60, 300))
}

// observe reports Stats whenever metrics are collected, so the actors pay nothing for it.
func observe(meter metric.Meter, stats *atomic.Pointer[func() Stats]) error {
	var all []metric.Observable
	var failures error
	add := func(instrument metric.Int64Observable, err error) metric.Int64Observable {
		all, failures = append(all, instrument), errors.Join(failures, err)
		return instrument
	}
	counter := func(name, description string) metric.Int64Observable {
		return add(meter.Int64ObservableCounter(name, metric.WithDescription(description)))
	}
	level := func(name, description string) metric.Int64Observable {
		return add(meter.Int64ObservableUpDownCounter(name, metric.WithDescription(description)))
	}
	var (
		calls         = counter("actorlock.redis.calls", "Calls to take, renew or release a lock.")
		grants        = counter("actorlock.grants", "Locks granted, by source.")
		renewals      = counter("actorlock.renewals.failed", "Attempts to renew a lock that failed.")
		lost          = counter("actorlock.lost", "Holds that ended before their Unlock.")
		actors        = level("actorlock.actors", "Lock names in use.")
		waiters       = level("actorlock.waiters", "Callers that wait for a lock.")
		subscriptions = level("actorlock.subscriptions", "Channels that are listened to.")

		fromRedis = metric.WithAttributes(attribute.String("actorlock.source", "redis"))
		fromLocal = metric.WithAttributes(attribute.String("actorlock.source", "local"))
	)
	if failures != nil {
		return failures
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		s := (*stats.Load())()
		o.ObserveInt64(calls, s.RedisCalls)
		o.ObserveInt64(grants, s.RedisGrants, fromRedis)
		o.ObserveInt64(grants, s.LocalHandoffs, fromLocal)
		o.ObserveInt64(renewals, s.FailedRenewals)
		o.ObserveInt64(lost, s.Lost)
		o.ObserveInt64(actors, int64(s.Actors))
		o.ObserveInt64(waiters, int64(s.Waiters))
		o.ObserveInt64(subscriptions, int64(s.Subscriptions))
		return nil
	}, all...)
	return err
}

// A wait is the record of one wait for a lock.
type wait struct {
	*telemetry
	began time.Time
	span  trace.Span
}

func (t *telemetry) beginWait(ctx context.Context, name string) wait {
	w := wait{telemetry: t}
	if t.waitTime != nil {
		w.began = time.Now()
	}
	if t.tracer != nil {
		// OTLP rejects a whole batch for one string that is not UTF-8.
		label := attribute.String("actorlock.name", strings.ToValidUTF8(name, "\uFFFD"))
		_, w.span = t.tracer.Start(ctx, "actorlock.wait", trace.WithAttributes(label))
	}
	return w
}

// end returns the time, if the hold that may follow is to be timed.
func (w wait) end(ctx context.Context, err error) (now time.Time) {
	o := outcomeOf(err)
	w.outcomes[o].Add(1)
	if w.waitTime != nil {
		now = time.Now()
		w.waitTime.Record(ctx, now.Sub(w.began).Seconds(), w.labels[o])
	}
	if w.span != nil {
		w.span.SetAttributes(o.attribute())
		if o == unavailable || o == refused {
			w.span.SetStatus(codes.Error, strings.ToValidUTF8(err.Error(), "\uFFFD"))
		}
		w.span.End()
	}
	return now
}

func (t *telemetry) held(ctx context.Context, since time.Time) {
	if t.holdTime != nil {
		t.holdTime.Record(ctx, time.Since(since).Seconds())
	}
}
