package manager

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"
	"weak"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A series is a metric that is read from Stats whenever metrics are collected,
// so that the actors pay nothing for it.
type series struct {
	name, description string
	unit              string // in braces for a number of things, which exporters leave out of the name
	kind              seriesKind
	source            string // the value of actorlock.source, if it has that attribute
	read              func(snapshot) int64
}

// A snapshot is what the series are read from.
type snapshot struct {
	Stats
	queries int64 // that have been sent to Redis, other than the locks' own calls
}

func (m *Manager) snapshot() snapshot { return snapshot{m.Stats(), m.store.Backlog().Queries} }

type seriesKind uint8

const (
	count    seriesKind = iota // only rises, and outlasts its manager
	level                      // rises and falls, and is 0 for a closed manager
	duration                   // a count of nanoseconds, which is shown in seconds
)

const grantsName, grantsDescription = "actorlock.grants", "Locks granted, by source."

var allSeries = [...]series{
	{"actorlock.redis.calls", "Calls to take, renew or release a lock.", "{call}", count, "", func(s snapshot) int64 { return s.RedisCalls }},
	{"actorlock.redis.queries", "Other calls, such as reads of a lock.", "{call}", count, "", func(s snapshot) int64 { return s.queries }},
	{grantsName, grantsDescription, "{grant}", count, "redis", func(s snapshot) int64 { return s.RedisGrants }},
	{grantsName, grantsDescription, "{grant}", count, "local", func(s snapshot) int64 { return s.LocalHandoffs }},
	{"actorlock.renewals.failed", "Attempts to renew a lock that failed.", "{renewal}", count, "", func(s snapshot) int64 { return s.FailedRenewals }},
	{"actorlock.lost", "Holds that ended before their Unlock.", "{hold}", count, "", func(s snapshot) int64 { return s.Lost }},
	{"actorlock.actors", "Lock names in use.", "{actor}", level, "", func(s snapshot) int64 { return int64(s.Actors) }},
	{"actorlock.waiters", "Callers that wait for a lock.", "{caller}", level, "", func(s snapshot) int64 { return int64(s.Waiters) }},
	{"actorlock.subscriptions", "Channels that are listened to.", "{subscription}", level, "", func(s snapshot) int64 { return int64(s.Subscriptions) }},
	{"actorlock.redis.unsent", "Calls that wait to be sent.", "{call}", level, "", func(s snapshot) int64 { return int64(s.UnsentCalls) }},
	{"actorlock.redis.send_wait", "Time that calls have waited to be sent.", "s", duration, "", func(s snapshot) int64 { return int64(s.SendWait) }},
}

// readings has a value for each of allSeries.
type readings [len(allSeries)]int64

// instrument returns the series's instrument, and how to report a value on it.
func (s series) instrument(meter metric.Meter) (metric.Observable, func(metric.Observer, int64), error) {
	var labels []metric.ObserveOption
	if s.source != "" {
		labels = append(labels, metric.WithAttributes(attribute.String("actorlock.source", s.source)))
	}
	var instrument metric.Int64Observable
	var err error
	switch description, unit := metric.WithDescription(s.description), metric.WithUnit(s.unit); s.kind {
	case count:
		instrument, err = meter.Int64ObservableCounter(s.name, description, unit)
	case level:
		instrument, err = meter.Int64ObservableUpDownCounter(s.name, description, unit)
	case duration:
		seconds, err := meter.Float64ObservableCounter(s.name, description, unit)
		return seconds, func(o metric.Observer, value int64) { o.ObserveFloat64(seconds, time.Duration(value).Seconds()) }, err
	}
	return instrument, func(o metric.Observer, value int64) { o.ObserveInt64(instrument, value, labels...) }, err
}

// totals sums the series of all managers that share a provider, in one callback.
//
// A closed manager's counts stay in the sums: the final export often comes after
// Close, and a counter must not fall.
type totals struct {
	provider metric.MeterProvider

	register sync.Once
	err      error // of registering

	mu     sync.Mutex
	open   map[*source]struct{}
	closed readings
}

// everyTotals is weak, so that it keeps no provider alive. A provider keeps its
// totals alive, through the callback.
var everyTotals struct {
	sync.Mutex
	list []weak.Pointer[totals]
}

func totalsOf(provider metric.MeterProvider) *totals {
	fresh := &totals{provider: provider, open: map[*source]struct{}{}}
	if !reflect.ValueOf(provider).Comparable() {
		return fresh // == would panic
	}
	all := &everyTotals
	all.Lock()
	defer all.Unlock()
	all.list = slices.DeleteFunc(all.list, func(p weak.Pointer[totals]) bool { return p.Value() == nil })
	for _, p := range all.list {
		if t := p.Value(); t != nil && t.provider == provider {
			return t
		}
	}
	all.list = append(all.list, weak.Make(fresh))
	return fresh
}

// observe registers the callback, the first time.
func (t *totals) observe(meter metric.Meter) error {
	t.register.Do(func() {
		var instruments [len(allSeries)]metric.Observable
		var reports [len(allSeries)]func(metric.Observer, int64)
		for i, s := range allSeries {
			var err error
			instruments[i], reports[i], err = s.instrument(meter)
			t.err = errors.Join(t.err, err)
		}
		gauges, err := newGauges(meter)
		t.err = errors.Join(t.err, err)
		if t.err != nil {
			return
		}
		_, t.err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
			for i, sum := range t.sums() {
				reports[i](o, sum)
			}
			gauges.report(o, t.census())
			return nil
		}, append(instruments[:], gauges.holds, gauges.oldest)...)
	})
	return t.err
}

func (t *totals) sums() readings {
	t.mu.Lock()
	sums, open := t.closed, slices.Collect(maps.Keys(t.open))
	t.mu.Unlock()
	for _, source := range open {
		stats := source.manager.snapshot()
		for i, s := range allSeries {
			sums[i] += s.read(stats)
		}
	}
	return sums
}

func (t *totals) census() census {
	t.mu.Lock()
	open := slices.Collect(maps.Keys(t.open))
	t.mu.Unlock()
	c := census{}
	for _, source := range open {
		source.manager.countHolds(c)
	}
	return c
}

// A source is one manager's part in the totals.
type source struct {
	totals  *totals
	manager *Manager
	closed  readings // what it has put into totals.closed
}

func (t *totals) add(m *Manager) *source {
	s := &source{totals: t, manager: m}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[s] = struct{}{}
	return s
}

// close lets go of the manager. A later call adds what was counted in between.
func (s *source) close() {
	t := s.totals
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, s)
	stats := s.manager.snapshot()
	for i, series := range allSeries {
		if series.kind != level {
			last := series.read(stats)
			t.closed[i] += last - s.closed[i]
			s.closed[i] = last
		}
	}
}
