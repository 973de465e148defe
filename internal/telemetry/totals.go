package telemetry

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"weak"

	"go.opentelemetry.io/otel/metric"
)

// totals sums the metrics of all managers that share a provider, in one callback. No
// attribute tells managers apart, so with a callback each they would report rival values
// for the same time series.
//
// A closed manager's counts stay in the sums: the final export often comes after
// Close, and a counter must not fall.
type totals struct {
	provider metric.MeterProvider

	registerOnce sync.Once
	registerErr  error // why the callback could not be registered, or nil

	mu     sync.Mutex           // guards the rest, and each member's banked
	open   map[*member]struct{} // the managers that have not closed
	banked seriesValues         // the final counts of those that have
}

// allTotals lets a new manager find the totals of its provider.
//
// Totals must outlive their managers, so that one which is opened after all others have
// closed goes on from their counts. So Close cannot remove an entry, and a provider does
// not say when it is done with. A plain map would thus keep every provider for ever, with
// all its data. The pointers are weak instead: a provider keeps its totals alive through
// the callback, and the two are collected together.
var allTotals struct {
	mu   sync.Mutex
	list []weak.Pointer[totals]
}

// totalsOf returns the totals of a provider, and makes them if it has none.
func totalsOf(provider metric.MeterProvider) *totals {
	fresh := &totals{provider: provider, open: map[*member]struct{}{}}
	if !reflect.ValueOf(provider).Comparable() {
		return fresh // == would panic
	}
	allTotals.mu.Lock()
	defer allTotals.mu.Unlock()
	allTotals.list = slices.DeleteFunc(allTotals.list, func(p weak.Pointer[totals]) bool { return p.Value() == nil })
	for _, p := range allTotals.list {
		if t := p.Value(); t != nil && t.provider == provider {
			return t
		}
	}
	allTotals.list = append(allTotals.list, weak.Make(fresh))
	return fresh
}

// register makes the instruments and registers the callback. Later calls return the first one's error.
func (t *totals) register(meter metric.Meter) error {
	t.registerOnce.Do(func() { t.registerErr = t.registerCallback(meter) })
	return t.registerErr
}

func (t *totals) registerCallback(meter metric.Meter) error {
	var instruments []metric.Observable
	var reports []reportFunc
	var failures []error
	for _, s := range allSeries {
		instrument, report, err := s.instrument(meter)
		instruments = append(instruments, instrument)
		reports = append(reports, report)
		failures = append(failures, err)
	}
	gauges, err := newGauges(meter)
	instruments = append(instruments, gauges.holds, gauges.oldest)
	failures = append(failures, err)
	if err := errors.Join(failures...); err != nil {
		return err
	}

	callback := func(_ context.Context, o metric.Observer) error {
		sums, holds := t.collect()
		for i, sum := range sums {
			reports[i](o, sum)
		}
		gauges.report(o, holds)
		return nil
	}
	_, err = meter.RegisterCallback(callback, instruments...)
	return err
}

// collect reads every open manager, and returns the sum of each series and the holds of each kind.
func (t *totals) collect() (seriesValues, census) {
	t.mu.Lock()
	sums := t.banked
	open := slices.Collect(maps.Keys(t.open))
	t.mu.Unlock()

	holds := census{}
	for _, m := range open {
		counts := m.source.Counts()
		for i, s := range allSeries {
			sums[i] += s.read(counts)
		}
		holds.count(m.source, m.kinds)
	}
	return sums, holds
}

// A member is one manager's part in the totals.
type member struct {
	totals *totals
	source Source
	kinds  *kinds       // of its names
	banked seriesValues // what it has put into totals.banked; zero until it closes
}

func (t *totals) add(source Source, kinds *kinds) *member {
	m := &member{totals: t, source: source, kinds: kinds}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[m] = struct{}{}
	return m
}

// close banks the manager's counts, and has the totals let go of it. A later call
// banks what was counted in between.
func (m *member) close() {
	t := m.totals
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, m)
	counts := m.source.Counts()
	for i, s := range allSeries {
		if s.shape == level {
			continue
		}
		latest := s.read(counts)
		t.banked[i] += latest - m.banked[i]
		m.banked[i] = latest
	}
}
