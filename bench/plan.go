package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// plan turns the flags into sections, each with an empty row for every library.
func (o *options) plan() error {
	for _, name := range o.presetNames() {
		sections, p, libraries, err := o.expand(name)
		if err != nil {
			return err
		}
		if o.given["libs"] {
			libraries = split(o.libraries)
		}
		for _, s := range sections {
			if err := addRows(s, libraries); err != nil {
				return err
			}
			for _, row := range s.Rows { // as they were before the loop
				row.Rival = slices.Contains(p.rivals, row.Library)
				if o.baseline != "" && row.Kind == locks.Ours && s.Axis == "" {
					s.Rows = append(s.Rows, &report.Row{Library: row.Library + report.BaselineSuffix, Kind: locks.Baseline, Skipped: row.Skipped})
				}
			}
			for _, row := range s.Rows {
				row.MostTrials = o.mostTrials(s.Workload, row)
				if row.Kind == locks.JavaPeer && s.Workload.Processes > maxJVMs && !o.given["libs"] {
					row.Skipped = fmt.Sprintf("runs in more than %d JVMs only if -libs names it", maxJVMs)
				}
			}
		}
		o.sections = append(o.sections, sections...)
	}
	if o.given["locks"] && !slices.ContainsFunc(o.sections, func(s *report.Section) bool { return s.Workload.Keep > 0 }) {
		return errors.New("-locks needs -preset held")
	}
	return nil
}

func (o *options) reshaped() bool {
	return o.given["processes"] || o.given["goroutines"] || o.given["names"] || o.given["hold"] || o.given["pause"] || o.given["arrivals"]
}

func (o *options) presetNames() []string {
	switch {
	case o.varies() && !o.given["preset"]:
		return []string{fanOut}
	case o.reshaped() && !o.given["preset"]:
		return []string{custom}
	}
	var names []string
	for _, name := range split(o.presets) {
		for _, member := range o.members(name) {
			if !slices.Contains(names, member) {
				names = append(names, member)
			}
		}
	}
	return names
}

// members returns the presets that a name stands for.
func (o *options) members(name string) (names []string) {
	if name != all && name != speeds && name != others {
		return []string{name}
	}
	for _, p := range presets {
		if p.partOf != "" || o.page && p.offPage {
			continue
		}
		if name == all || report.ComparesSpeed(p.workload) == (name == speeds) {
			names = append(names, p.name)
		}
	}
	if name != speeds {
		names = append(names, fanOut)
	}
	return names
}

// mostTrials returns how many trials a row gets at most, or 0 if it gets all the repeats.
func (o *options) mostTrials(w workload.Spec, row *report.Row) int {
	switch {
	case w.Keep+w.Standing > 0 || w.Idle(): // it is long, and compares no speeds
		return 1
	case !o.page:
		return 0
	case w.FanOut && w.Waiters() >= 1000: // to gather so many takes seconds, and the gaps are wide
		return 1
	case row.Kind == locks.JavaPeer || !report.ComparesSpeed(w):
		return 3
	}
	return 0
}

// split drops repeats from a comma-separated list.
func split(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// expand returns a preset's sections, as the flags change them, and the libraries that suit it.
func (o *options) expand(name string) (sections []*report.Section, p preset, libraries []string, err error) {
	p = preset{name: name, workload: o.workload}
	if i := slices.IndexFunc(presets, func(p preset) bool { return p.name == name }); i >= 0 {
		p = presets[i]
	} else if name != fanOut && name != custom {
		return nil, p, nil, fmt.Errorf("no preset is called %q; -h lists them", name)
	}
	switch {
	case name == fanOut:
		libraries = slices.Clone(waysToWait)
		if o.redisson && o.given["redisson"] { // -page alone leaves it out, since eight JVMs take minutes to warm up
			libraries = append(libraries, locks.Redisson)
		}
		sections, err = o.fanOutSections()
		return sections, p, libraries, err
	case o.varies():
		return nil, p, nil, fmt.Errorf("several sizes apply only to %s, and not to %s", fanOut, name)
	case o.reshaped() && p.workload.Keep > 0:
		return nil, p, nil, fmt.Errorf("-processes, -goroutines, -names, -hold, -pause and -arrivals do not apply to %s", name)
	}
	o.override(&p.workload)
	if o.given["on"] {
		p.rivals = nil // they may not run there
	}
	if w := p.workload; w.Group > 0 && w.Names > 0 || (w.Limit+w.Sharers+w.Holders > 0 || w.Pool || w.Deadline > 0) && w.Names == 0 {
		return nil, p, nil, fmt.Errorf("-names %d does not apply to %s", w.Names, name)
	}
	if w := p.workload; w.Replicas > 0 && w.On != workload.Standalone {
		return nil, p, nil, errors.New("-on does not apply to " + name)
	}
	for _, l := range locks.All() {
		if p.suits(l, o) {
			libraries = append(libraries, l.Name)
		}
	}
	return []*report.Section{{Name: name, Workload: p.workload, Baseline: p.baseline, Against: p.against}}, p, libraries, nil
}

func (o *options) override(w *workload.Spec) {
	set(o.given["processes"], &w.Processes, o.workload.Processes)
	set(o.given["goroutines"], &w.Goroutines, o.workload.Goroutines)
	set(o.given["names"], &w.Names, o.workload.Names)
	set(o.given["hold"], &w.Hold, o.workload.Hold)
	set(o.given["pause"], &w.Pause, o.workload.Pause)
	set(o.given["arrivals"], &w.Arrivals, o.workload.Arrivals)
	set(o.given["on"], &w.On, o.workload.On)
	set(o.given["delay"], &w.Delay, o.workload.Delay)
	set(o.given["lease"], &w.Lease, o.workload.Lease)
	if w.Keep > 0 {
		set(o.given["locks"], &w.Keep, o.workload.Keep)
	}
}

func set[T comparable](given bool, field *T, value T) {
	if given {
		*field = value
	}
}

func addRows(s *report.Section, libraries []string) error {
	for _, name := range libraries {
		l, err := locks.Find(name)
		if err != nil {
			return err
		}
		row := &report.Row{Library: name, Kind: l.Kind, Versus: l.Versus, Skipped: l.Lacks(s.Workload)}
		if s.Workload.FanOut && !slices.Contains(waysToWait, name) && name != locks.Redisson {
			return fmt.Errorf("%s takes only these libraries: %s and %s", fanOut, strings.Join(waysToWait, ", "), locks.Redisson)
		}
		s.Rows = append(s.Rows, row)
	}
	return nil
}
