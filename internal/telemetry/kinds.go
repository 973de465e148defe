package telemetry

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	// Each kind is a hundred or so time series in the user's database, so a label
	// function that returns whole names must be stopped.
	maxKinds       = 100
	maxLabelLength = 100

	// otherLabel stands for a label that is past those bounds, or whose function panicked.
	otherLabel = "other"
)

// A kind is one value of Config.MetricLabel, with the attributes that its measurements carry.
type kind struct {
	label    string               // empty for locks of no kind, which lack the attribute
	ofGauges metric.ObserveOption // for the holds that there are now

	// These are slices, since to make one for each measurement would allocate.
	ofHold []metric.RecordOption              // for the time held
	ofWait [numOutcomes][]metric.RecordOption // for the time waited, by outcome
}

// newKind prepares all the attributes of a label, so that a measurement need not.
func newKind(label string) *kind {
	var attrs []attribute.KeyValue
	if label != "" {
		attrs = append(attrs, attribute.String("actorlock.kind", label))
	}
	plain := metric.WithAttributes(attrs...)
	k := &kind{label: label, ofGauges: plain, ofHold: []metric.RecordOption{plain}}
	for o := range numOutcomes {
		withOutcome := append(attrs, o.attribute())
		k.ofWait[o] = []metric.RecordOption{metric.WithAttributes(withOutcome...)}
	}
	return k
}

// kinds sorts one manager's names into a bounded number of kinds.
type kinds struct {
	labelOf func(name string) string // Config.MetricLabel
	only    *kind                    // the kind of every name if labelOf is nil, and otherwise nil

	logger *slog.Logger // gets the warning that some locks are counted as otherLabel
	warned sync.Once    // lets that warning be logged only once

	mu   sync.RWMutex     // guards seen
	seen map[string]*kind // by label; it has at most maxKinds entries, and one more for otherLabel
}

func newKinds(cfg Config) *kinds {
	ks := &kinds{labelOf: cfg.MetricLabel, logger: cfg.Logger, seen: map[string]*kind{}}
	if ks.labelOf == nil {
		ks.only = ks.add("")
	}
	return ks
}

// of returns the kind of a name.
func (ks *kinds) of(name string) *kind {
	if ks.only != nil {
		return ks.only
	}
	label := ks.label(name)
	ks.mu.RLock()
	k := ks.seen[label]
	ks.mu.RUnlock()
	if k != nil {
		return k
	}
	return ks.add(label)
}

// label runs the user's function, and returns a label that any exporter will take.
func (ks *kinds) label(name string) (label string) {
	defer func() {
		if cause := recover(); cause != nil {
			ks.warn("panicked", "panic", cause)
			label = otherLabel
		}
	}()
	label = ks.labelOf(name)
	if len(label) > maxLabelLength {
		ks.warn("returned too long a value", "limit", maxLabelLength)
		return otherLabel
	}
	return validUTF8(label)
}

// add returns the kind with that label, or with otherLabel if there is no room for one more.
func (ks *kinds) add(label string) *kind {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if ks.seen[label] == nil && len(ks.seen) >= maxKinds {
		ks.warn("returned too many different values", "limit", maxKinds)
		label = otherLabel
	}
	if ks.seen[label] == nil {
		label = strings.Clone(label) // it may be a slice of a long name, which it would keep alive
		ks.seen[label] = newKind(label)
	}
	return ks.seen[label]
}

// all returns every kind that has been seen.
func (ks *kinds) all() []*kind {
	ks.mu.RLock()
	defer ks.mu.RUnlock()
	return slices.Collect(maps.Values(ks.seen))
}

// warn logs the first fault of the user's function, and no later one.
func (ks *kinds) warn(fault string, attrs ...any) {
	ks.warned.Do(func() {
		message := fmt.Sprintf("actorlock: Config.MetricLabel %s, so some locks are counted as %q", fault, otherLabel)
		ks.logger.Warn(message, attrs...)
	})
}
