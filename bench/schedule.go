package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A step is one trial.
type step struct {
	section *report.Section
	row     *report.Row
	heat    bool
}

// heatWindow is long enough to tell which peers are worth their trials.
const heatWindow = 250 * time.Millisecond

// heats has a step for every Go peer of each workload that has several.
func heats(sections []*report.Section) []step {
	var steps []step
	for _, s := range sections {
		var field []step
		for _, row := range s.Rows {
			if row.Kind == locks.Peer && row.Skipped == "" && s.Workload.Keep == 0 && !s.Workload.FanOut {
				field = append(field, step{s, row, true})
			}
		}
		if len(field) > 1 {
			steps = append(steps, field...)
		}
	}
	return steps
}

// schedule interleaves the trials. Each round runs every library on every workload, and starts
// from another library, so that a slow spell of the machine falls on all alike.
func schedule(sections []*report.Section, repeats int) []step {
	var steps []step
	for round := range repeats {
		for _, s := range sections {
			for i := range s.Rows {
				row := s.Rows[(i+round*len(s.Rows)/repeats)%len(s.Rows)]
				if row.Skipped == "" && round < row.Quota(repeats) && !s.Outclassed(row) {
					steps = append(steps, step{s, row, false})
				}
			}
		}
	}
	return steps
}

// runTrials fills in the rows of the options' sections. A trial that fails costs only its own row.
func runTrials(ctx context.Context, rig *trial.Rig, o *options, progress io.Writer) (failures error) {
	began := time.Now()
	run := func(what string, steps []step) {
		for i, s := range steps {
			if ctx.Err() != nil || s.row.Failure != "" || s.row.Skipped != "" || s.section.Beaten(s.row) {
				continue
			}
			_, _ = fmt.Fprintf(progress, "%s %3d/%d %5.1fs  %-22s %-25s ", what, i+1, len(steps), time.Since(began).Seconds(), s.section.Name, s.row.Library)
			outcome, err := s.run(ctx, rig, o)
			if why, ok := errors.AsType[trial.Unfit](err); ok {
				s.row.Skipped, outcome = string(why), "left out"
			} else if err != nil {
				s.row.Failure, outcome = err.Error(), err.Error()
				failures = errors.Join(failures, fmt.Errorf("%s in %s: %w", s.row.Library, s.section.Name, err))
			}
			_, _ = fmt.Fprintln(progress, outcome)
		}
	}
	if o.quick {
		run("heat", heats(o.sections))
	}
	run("trial", schedule(o.sections, o.repeats))
	return errors.Join(failures, ctx.Err())
}

func (s step) run(ctx context.Context, rig *trial.Rig, o *options) (outcome string, err error) {
	plan := trial.Plan{Spec: s.section.Workload, Warmup: o.warmup, Duration: max(o.duration, s.section.Workload.MinWindow)}
	switch {
	case s.heat:
		plan.Warmup, plan.Duration = o.warmup/2, min(o.duration, heatWindow)
	case plan.FanOut && o.page: // it counts, and compares no rates
		plan.Duration /= 2
	}
	if s.row.Kind == locks.Baseline {
		plan.Worker = o.baseline
	}
	if plan.Library, err = locks.Find(strings.TrimSuffix(s.row.Library, report.BaselineSuffix)); err != nil {
		return "", err
	}
	if o.profiles != "" {
		plan.Profile = filepath.Join(o.profiles, s.section.Name+"-"+s.row.Library+".prof")
	}

	if plan.Keep > 0 {
		upkeep, err := rig.Keep(ctx, plan)
		if err != nil {
			return "", err
		}
		s.row.Upkeep = &upkeep
		return fmt.Sprintf("%9.0f bytes a lock", upkeep.BytesPerLock), nil
	}
	m, err := rig.Contend(ctx, plan)
	if err != nil {
		return "", err
	}
	if s.heat {
		s.row.Heat = &m
	} else {
		s.row.Trials = append(s.row.Trials, m)
	}
	return headline(plan.Spec, m), nil
}

// headline is the one figure of a trial that its line of progress shows.
func headline(w workload.Spec, m trial.Measures) string {
	switch {
	case w.Idle() && m.RedisLoad != nil:
		return fmt.Sprintf("%9.2f%% of Redis's core", 100**m.RedisLoad)
	case m.Failed != nil:
		return fmt.Sprintf("%9.1f%% failed", 100**m.Failed)
	case w.Timed():
		return fmt.Sprintf("%9d µs in lock and unlock", m.Time.Microseconds())
	}
	return fmt.Sprintf("%9.0f a second", m.Rate)
}
