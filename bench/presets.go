package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/trial"
)

// A preset is a workload with a name.
type preset struct {
	name     string
	workload trial.Workload
	ours     []string // which of our variants run; by default actorlock and actorlock-noturn
	baseline string   // see report.Section
	partOf   string   // a preset that has all of this one's rows
}

const (
	fanOut = "fanout"
	custom = "custom"

	// maxJVMs keeps -redisson out of presets where warming up would take many minutes.
	maxJVMs = 8
)

var (
	hot = trial.Workload{Processes: 1, Goroutines: 1000, Names: 1}

	presets = []preset{
		{name: "hot", workload: hot, ours: []string{locks.Actorlock, locks.Fixed, locks.Fenced, locks.NoTurn}},
		{name: "hot-fixed", workload: hot, ours: []string{locks.Fixed}, partOf: "hot"},
		{name: "hot-fenced", workload: hot, ours: []string{locks.Fenced}, partOf: "hot"},
		{name: "fleet", workload: trial.Workload{Processes: 8, Goroutines: 128, Names: 1, Hold: 50 * time.Microsecond}},
		{name: "procs-4", workload: trial.Workload{Processes: 4, Goroutines: 1, Names: 1, Hold: 200 * time.Microsecond}},
		{name: "procs-32", workload: trial.Workload{Processes: 32, Goroutines: 1, Names: 1, Hold: 200 * time.Microsecond}, baseline: "procs-4"},
		{name: "solo", workload: trial.Workload{Processes: 1, Goroutines: 1, Names: 1}},
		{name: "fresh", workload: trial.Workload{Processes: 1, Goroutines: 256}},
		{name: "held", workload: trial.Workload{Processes: 1, Keep: 100_000, Lease: 30 * time.Second}},
	}
)

// suits reports whether a library would show anything of its own on the preset's workload.
func (p preset) suits(l locks.Library, redisson bool) bool {
	w := p.workload
	switch {
	case l.Kind == locks.Ours && p.ours != nil:
		return slices.Contains(p.ours, l.Name)
	case l.Kind == locks.Model, l.Kind == locks.Control, l.Name == locks.Fixed, l.Name == locks.Fenced:
		return false
	case w.Keep > 0:
		return l.Renews && !l.LocalMutex
	case l.Kind == locks.JavaPeer:
		return redisson && w.Processes <= maxJVMs
	case l.LocalMutex:
		return w.Names > 0 && w.Goroutines > 1
	case l.QuickRetry:
		return w.Names > 0 && w.Processes*w.Goroutines > 1
	}
	return true
}

// waysToWait are the libraries of the fan-out study.
var waysToWait = []string{locks.PerGoroutine, locks.PerProcess, locks.Actorlock}

// fanOutSections varies one thing at a time.
func fanOutSections() []*report.Section {
	var sections []*report.Section
	add := func(axis string, value, processes, goroutines, parked int) {
		sections = append(sections, &report.Section{
			Name: fmt.Sprintf("%s-%dx%d+%d", fanOut, processes, goroutines, parked), Axis: axis, Value: value,
			Workload: trial.Workload{
				FanOut: true, Processes: processes, Goroutines: goroutines, Names: 1, Parked: parked,
				Hold:  5 * time.Millisecond, // about a turn, so that most of our handovers too go through Redis
				Lease: time.Hour,            // the models do not renew
			},
		})
	}
	// With fewer than two goroutines nobody would wait.
	for _, n := range []int{2, 100, 1000, 10_000} {
		add("goroutines per name", n, 2, n/2, 0)
	}
	for _, n := range []int{1, 2, 8, 32} {
		add("processes", n, n, 4, 0)
	}
	for _, n := range []int{1, 100, 1000, 10_000} {
		add("waited names", n, 2, 2, n-1)
	}
	return sections
}
