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
	case o.reshaped() && !o.given["preset"]:
		return []string{custom}
	case o.presets != "all":
		return split(o.presets)
	}
	var names []string
	for _, p := range presets {
		if p.partOf == "" && (!o.page || !p.offPage) {
			names = append(names, p.name)
		}
	}
	return append(names, fanOut)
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
	if o.reshaped() && (name == fanOut || p.workload.Keep > 0) {
		return nil, p, nil, fmt.Errorf("-processes, -goroutines, -names, -hold, -pause and -arrivals do not apply to %s", name)
	}

	if name == fanOut {
		if o.workload.On != workload.Standalone {
			return nil, p, nil, errors.New("-on does not apply to " + fanOut)
		}
		sections = fanOutSections()
		for _, s := range sections {
			s.Workload.Delay = o.workload.Delay
		}
		return sections, p, waysToWait, nil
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
		if s.Workload.FanOut && !slices.Contains(waysToWait, name) {
			return fmt.Errorf("%s takes only these libraries: %s", fanOut, strings.Join(waysToWait, ", "))
		}
		s.Rows = append(s.Rows, row)
	}
	return nil
}
