package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

const maxViolationsShown = 10

// A report is the outcome of a scenario.
type report struct {
	scenario
	dir string // of the history and the log, if they are kept
	err error  // the run itself broke down

	defaults bool // the lease is long enough that a stranded name shows

	ops, holds             int
	excused                []reason // one for each overlap
	joined                 int      // shared holds that began beside one of another process
	strictBreaks           int      // that excuse nobody
	handoffs               int64
	updates, lost, refused int64
	faults                 map[string]int
	strict                 float64 // the share of the time in which nothing is excused
	violations             []string
}

func (r *report) failed() bool { return r.err != nil || len(r.violations) > 0 }

// judge needs the clients and the faults to have stopped.
func (r *report) judge(j *journal, counter *Counter, began, ended instant) {
	var losses []loss
	losses, r.strictBreaks = spare(j.losses, j.deaf)
	for _, name := range checkedNames {
		census := takeCensus(j.holds[name], losses)
		kept, excused := excuse(slices.DeleteFunc(slices.Clone(j.holds[name]), (*hold).shares), losses)
		r.holds += len(j.holds[name])
		r.excused = slices.Concat(r.excused, excused, census.excused)
		r.joined += census.joined
		found := append(violations(kept), census.violations...)
		if r.defaults {
			found = append(found, strandings(j.holds[name])...)
		}
		for _, v := range found {
			j.violate("%s: %s", name, v)
		}
	}
	r.updates, r.lost, r.refused = counter.totals()
	switch {
	case r.control && r.lost == 0:
		j.violate("the control lost no update, so the other runs prove nothing")
	case !r.control && r.lost != 0:
		j.violate("the counter lost %d of %d updates", r.lost, r.updates)
	}
	if j.handoffs == 0 {
		j.violate("no lock was handed on within a process")
	}
	if r.joined == 0 {
		j.violate("no lock was shared between processes")
	}

	r.strict = 1
	for _, l := range losses {
		r.strict -= float64(l.until-l.from) / float64(ended-began)
	}
	r.ops, r.handoffs, r.faults, r.violations = j.ops, j.handoffs, j.faults, j.violations
}

// publish prints the reports, and returns an error if any failed.
func publish(reports []report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	rows := "\ndeployment\toperations\tholds\tshared\thandoffs\tfaults\tstrict\tstrict breaks\texcused\tupdates\tfenced off\tlost\tviolations\n"
	var failed []string
	for _, r := range reports {
		faults := r.printDetails()
		rows += fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%.0f%%\t%d\t%d\t%d\t%d\t%d\t%d\n", r.name, r.ops, r.holds, r.joined, r.handoffs,
			faults, 100*r.strict, r.strictBreaks, len(r.excused), r.updates, r.refused, r.lost, len(r.violations))
		if r.failed() {
			failed = append(failed, r.name)
		}
	}
	_, _ = table.Write([]byte(rows)) // only buffers
	if err := table.Flush(); err != nil {
		return err
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// printDetails returns the number of faults.
func (r *report) printDetails() (faults int) {
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(r.faults)) {
		faults += r.faults[name]
		kinds = append(kinds, fmt.Sprint(name, " ", r.faults[name]))
	}
	fmt.Printf("\n%s: %s\n", r.name, strings.Join(kinds, ", "))
	times := map[reason]int{}
	for _, why := range r.excused {
		times[why]++
	}
	for _, why := range slices.Sorted(maps.Keys(times)) {
		fmt.Printf("  excused %d: %s\n", times[why], why)
	}
	for _, v := range r.violations[:min(len(r.violations), maxViolationsShown)] {
		fmt.Println("  VIOLATION:", v)
	}
	if r.err != nil {
		fmt.Println("  ERROR:", r.err)
	}
	if r.dir != "" {
		fmt.Println("  the history and the log are in", r.dir)
	}
	return faults
}
