package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// waysToWait are the Go libraries of the fan-out study. Redisson can join them.
var waysToWait = []string{locks.PerGoroutine, locks.PerProcess, locks.Rueidislock, locks.NoTurn, locks.Actorlock}

// studied is the workload of the fan-out study, before an axis or a flag changes it.
var studied = workload.Spec{
	FanOut: true, Processes: 2, Goroutines: 4, Names: 1,
	Hold: 5 * time.Millisecond, Asleep: true, // longer than a turn on a quiet loopback, so that most of our grants too go through Redis
	Pause: 2 * time.Millisecond, ByRate: true, // so that the next grant goes to one that had to be woken
	Lease: time.Hour, // the models do not renew
}

// An axis is one thing that the study varies.
type axis struct {
	name  string
	given sizes                            // by its flag
	usual sizes                            // if no axis has a flag
	apply func(w *workload.Spec, size int) // changes the workload
	value func(w workload.Spec) int        // where a workload is on it
}

func (o *options) axes() []axis {
	return []axis{
		{
			name: report.ByGoroutines, given: o.goroutines, usual: sizes{1, 50, 5000},
			apply: func(w *workload.Spec, size int) { w.Goroutines = size },
			value: func(w workload.Spec) int { return w.Processes * w.Goroutines },
		},
		{
			name: report.ByProcesses, given: o.processes, usual: sizes{2, 8, 32},
			apply: func(w *workload.Spec, size int) { w.Processes = size },
			value: func(w workload.Spec) int { return w.Processes },
		},
		{
			name: report.ByNames, given: o.names, usual: sizes{1, 100, 10_000},
			apply: func(w *workload.Spec, size int) { w.Parked = size - 1 },
			value: func(w workload.Spec) int { return w.Names + w.Parked },
		},
	}
}

// varies reports whether a flag has several sizes.
func (o *options) varies() bool {
	return slices.ContainsFunc(o.axes(), func(a axis) bool { return len(a.given) > 1 })
}

// fanOutSections varies one thing at a time. A flag with several sizes is an axis, and one with a single
// size holds for all axes. If there are only single sizes, the study is that one point.
func (o *options) fanOutSections() ([]*report.Section, error) {
	switch {
	case o.workload.On != workload.Standalone:
		return nil, errors.New("-on does not apply to " + fanOut)
	case o.given["arrivals"]:
		return nil, errors.New("-arrivals does not apply to " + fanOut)
	case slices.Contains(o.names, 0):
		return nil, errors.New("-names 0 does not apply to " + fanOut)
	}
	fixed := studied
	set(o.given["hold"], &fixed.Hold, o.workload.Hold)
	set(o.given["pause"], &fixed.Pause, o.workload.Pause)
	set(o.given["delay"], &fixed.Delay, o.workload.Delay)
	set(o.given["lease"], &fixed.Lease, o.workload.Lease)
	var singles []axis
	for _, a := range o.axes() {
		if len(a.given) == 1 {
			a.apply(&fixed, a.given[0])
			singles = append(singles, a)
		}
	}
	if len(singles) > 0 && !o.varies() {
		return singles[0].sections(fixed, singles[0].given), nil
	}

	var sections []*report.Section
	for _, a := range o.axes() {
		switch {
		case len(a.given) > 1:
			sections = append(sections, a.sections(fixed, a.given)...)
		case !o.varies():
			sections = append(sections, a.sections(fixed, a.usual)...)
		}
	}
	return sections, nil
}

func (a axis) sections(w workload.Spec, along sizes) (sections []*report.Section) {
	for _, size := range along {
		a.apply(&w, size)
		name := fmt.Sprintf("%s-%dx%d+%d", fanOut, w.Processes, w.Goroutines, w.Parked)
		sections = append(sections, &report.Section{Name: name, Axis: a.name, Value: a.value(w), Workload: w})
	}
	return sections
}

// sizes is a flag that takes one number, or several with commas between. It is sorted, with no repeats.
type sizes []int

func (s *sizes) String() string { return "" } // the usage gives no default

func (s *sizes) Set(list string) error {
	*s = nil
	for _, item := range split(list) {
		n, err := strconv.Atoi(item)
		if err != nil {
			return errors.New("it must be a whole number, or several as in 2,8,32")
		}
		*s = append(*s, n)
	}
	slices.Sort(*s)
	*s = slices.Compact(*s)
	return nil
}

// first returns 1 if the flag was not given.
func (s sizes) first() int {
	if len(s) == 0 {
		return 1
	}
	return s[0]
}

func (s sizes) within(flag string, least, most int) (err error) {
	for _, n := range s {
		err = errors.Join(err, within(flag, n, least, most))
	}
	return err
}
