// Package report turns the outcome of trials into Markdown tables, JSON and charts.
package report

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A Report is all that one run measured.
type Report struct {
	Machine, Go, Server string
	Modules             []string // the peers and their versions
	Warmup, Duration    time.Duration
	Repeats             int
	Sections            []*Section
}

// A Section is one workload.
type Section struct {
	Name     string
	Workload workload.Spec
	// Baseline names a section that differs only in having fewer processes.
	Baseline string `json:",omitempty"`
	// Against names a peer to compare with, whether it is the best or not.
	Against string `json:",omitempty"`
	// Axis is what this section of the fan-out study varies, and Value is how much of it there is.
	Axis  string `json:",omitempty"`
	Value int    `json:",omitempty"`
	Rows  []*Row
}

// The axes of the fan-out study.
const (
	ByGoroutines = "goroutines per name"
	ByProcesses  = "processes"
	ByNames      = "waited names"
)

// A Row is one library on one workload.
type Row struct {
	Library    string
	Kind       locks.Kind       `json:"-"`
	Versus     string           `json:"-"`          // see [locks.Library]
	Rival      bool             `json:"-"`          // a peer that is usually the best here, so it runs whatever its heat shows
	MostTrials int              `json:",omitempty"` // if it gets fewer than the run's repeats
	Heat       *trial.Measures  `json:",omitempty"` // a short trial, which only decides whether a peer runs
	Trials     []trial.Measures `json:",omitempty"`
	Upkeep     *trial.Upkeep    `json:",omitempty"`
	Skipped    string           `json:",omitempty"` // why
	Failure    string           `json:",omitempty"` // what ended a trial early; the row then gets no more
}

// Quota returns how many trials the row gets in a run of so many repeats.
func (r *Row) Quota(repeats int) int { return min(repeats, cmp.Or(r.MostTrials, repeats)) }

// BaselineSuffix ends the name of a library that runs in a worker from another commit.
const BaselineSuffix = "@baseline"

// WriteJSON writes every trial's measures.
func (r *Report) WriteJSON(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// Broken names the rows in which our holders overlapped or one of our locks was lost.
func (r *Report) Broken() []string {
	var broken []string
	for _, s := range r.Sections {
		for _, row := range s.Rows {
			lost := row.Upkeep != nil && (row.Upkeep.Lost > 0 || row.Upkeep.Missing != 0)
			if row.Kind == locks.Ours && (lost || row.total(overlaps) > 0) {
				broken = append(broken, row.Library+" in "+s.Name)
			}
		}
	}
	return broken
}

// measured returns the rows that have trials.
func (s *Section) measured() []*Row {
	return slices.DeleteFunc(slices.Clone(s.Rows), func(r *Row) bool { return len(r.Trials) == 0 })
}

// ofKind returns the measured rows of one kind.
func (s *Section) ofKind(kind locks.Kind) []*Row {
	return slices.DeleteFunc(s.measured(), func(r *Row) bool { return r.Kind != kind })
}

// row returns the measured row of a library, or nil.
func (s *Section) row(library string) *Row {
	for _, row := range s.measured() {
		if row.Library == library {
			return row
		}
	}
	return nil
}

// axes groups the fan-out study's sections by what they vary.
func (r *Report) axes() [][]*Section {
	var axes [][]*Section
	for _, s := range r.Sections {
		if s.Axis == "" {
			continue
		}
		if len(axes) == 0 || axes[len(axes)-1][0].Axis != s.Axis {
			axes = append(axes, nil)
		}
		axes[len(axes)-1] = append(axes[len(axes)-1], s)
	}
	return axes
}
