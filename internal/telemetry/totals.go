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
	// provider is the one whose metrics these are. It never changes.
	provider metric.MeterProvider

	// registerOnce lets only the provider's first manager register the callback.
	registerOnce sync.Once
	// registerErr is why that failed, or nil. It is written only inside registerOnce.
	registerErr error

	// mu guards the fields below, and each member's banked.
	mu sync.Mutex
	// open is the set of managers that have not closed.
	open map[*member]struct{}
	// banked is the sum of the final counts of those that have. It is 0 for a series whose shape is level.
	banked seriesValues
}

// allTotals lets a new manager find the totals of its provider.
//
// Its pointers are weak. A provider keeps its totals alive through the callback, and the two are
// collected together. Each simpler way goes wrong:
//
//   - A plain map would keep every provider for ever, with all its data, since a provider does not
//     say when it is done with.
//   - If the last manager to close removed the entry and the callback, the final export would lack
//     its counts, and the next manager's counters would start again from 0.
//   - If it removed only the entry, the next manager would register a second callback. A program
//     that opens and closes managers would gather callbacks without end.
//
// It is a list, since a map's key would keep the provider alive. Programs have few providers.
var allTotals struct {
	// mu guards list.
	mu sync.Mutex
	// list has at most one live pointer for each provider. totalsOf drops those that are dead.
	list []weak.Pointer[totals]
}

// totalsOf returns the totals of a provider, and makes them if it has none.
func totalsOf(provider metric.MeterProvider) *totals {
	fresh := &totals{provider: provider, open: map[*member]struct{}{}}
	if !reflect.ValueOf(provider).Comparable() {
		return fresh // == would panic, so each manager of such a provider has totals of its own
	}
	allTotals.mu.Lock()
	defer allTotals.mu.Unlock()
	collected := func(p weak.Pointer[totals]) bool { return p.Value() == nil }
	allTotals.list = slices.DeleteFunc(allTotals.list, collected)
	for _, p := range allTotals.list {
		t := p.Value() // it may have been collected just now
		if t != nil && t.provider == provider {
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

// registerCallback does the work of register. It registers nothing if any instrument cannot be made.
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
	// totals are those of the manager's provider.
	totals *totals
	// source is the manager.
	source Source
	// kinds labels the manager's names.
	kinds *kinds
	// banked is what the member has added to totals.banked. It is zero until the first close.
	// totals.mu guards it. The fields above never change.
	banked seriesValues
}

// add counts a manager in the totals from now on.
func (t *totals) add(source Source, kinds *kinds) *member {
	m := &member{totals: t, source: source, kinds: kinds}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[m] = struct{}{}
	return m
}

// close adds the manager's counts to totals.banked, and has the totals let go of the manager.
// A later call adds what was counted in between.
func (m *member) close() {
	t := m.totals
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, m)
	counts := m.source.Counts()
	for i, s := range allSeries {
		if s.shape == level {
			continue // a closed manager has no waiters, actors or the like
		}
		latest := s.read(counts)
		t.banked[i] += latest - m.banked[i]
		m.banked[i] = latest
	}
}
