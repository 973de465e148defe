package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

const defaultPresets = "hot,fleet"

type options struct {
	presets, libraries           string
	redisson, quick, tune, page  bool
	baseline                     string
	workload                     workload.Spec
	processes, goroutines, names sizes           // workload has the first of each
	given                        map[string]bool // the flags that were set

	redis                  string
	warmup, duration       time.Duration
	repeats                int
	json, charts, profiles string

	sections []*report.Section // what to run, and where its outcome goes
}

// parseOptions writes to help only if it is asked for.
func parseOptions(args []string, help io.Writer) (*options, error) {
	o := &options{given: map[string]bool{}}
	flags := o.flags()
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			_, _ = io.WriteString(help, usage(flags))
		}
		return nil, fmt.Errorf("%w; -h lists the flags", err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag; for a preset, write -preset %[1]s", flags.Arg(0))
	}
	flags.Visit(func(f *flag.Flag) { o.given[f.Name] = true })
	o.workload.Processes = o.processes.first()
	o.workload.Goroutines = o.goroutines.first()
	o.workload.Names = o.names.first()
	if o.page {
		set(!o.given["preset"], &o.presets, all)
		set(!o.given["duration"], &o.duration, time.Second)
		set(!o.given["quick"], &o.quick, true)
		set(!o.given["redisson"], &o.redisson, true)
	}
	if err := o.validate(); err != nil {
		return nil, err
	}
	return o, o.plan()
}

func (o *options) flags() *flag.FlagSet {
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.StringVar(&o.presets, "preset", defaultPresets, "comma-separated `presets`; all, speeds and others each stand for several")
	f.StringVar(&o.libraries, "libs", "", "comma-separated `libraries` (default: those that suit each preset)")
	f.BoolVar(&o.redisson, "redisson", false, fmt.Sprintf("add Redisson to presets of up to %d processes; needs a JDK and Maven", maxJVMs))
	f.BoolVar(&o.quick, "quick", false, "give each Go peer one short heat, and trials only to the winners and those that are usually the best")
	f.BoolVar(&o.tune, "tune", false, "run only actorlock and the one or two peers that are usually the best")
	f.BoolVar(&o.page, "page", false, "print the tables of docs/benchmarks.md; its presets, -quick, -redisson and -duration 1s become the defaults")
	f.StringVar(&o.baseline, "baseline", "", "also run our libraries in this `program`: the same bench, built with another commit's library")

	w := &o.workload
	f.Var(&o.processes, "processes", "the `number` of contending processes")
	f.Var(&o.goroutines, "goroutines", "the `number` of goroutines in each process")
	f.Var(&o.names, "names", "the `number` of names to pick from at random, or 0 for a new name each time; in fanout, of names that are waited for")
	f.DurationVar(&w.Hold, "hold", 0, "how long a holder spins, or sleeps in a preset that says so")
	f.DurationVar(&w.Pause, "pause", 0, "how long a goroutine sleeps after each release")
	f.IntVar(&w.Arrivals, "arrivals", 0, "calls that fall due each second, in all; -goroutines limits how many are under way")
	f.Func("on", "run on these `servers`: standalone, cluster or redlock", func(kind string) error {
		switch w.On = workload.Deployment(strings.ToLower(kind)); w.On {
		case "standalone":
			w.On = workload.Standalone
		case workload.Cluster, workload.Redlock:
		default:
			return errors.New("it must be standalone, cluster or redlock")
		}
		return nil
	})
	f.DurationVar(&w.Delay, "delay", 0, "network delay to add in each direction")
	f.DurationVar(&w.Lease, "lease", 0, "the lease, in place of each library's own or the preset's")
	f.IntVar(&w.Keep, "locks", 0, "how many locks a held preset takes, in place of its own number")

	f.StringVar(&o.redis, "redis", "", "`URL` of a standalone Redis that is otherwise idle, or of a proxy for presets with a deadline (default: start one on loopback)")
	f.DurationVar(&o.duration, "duration", 500*time.Millisecond, "how long each trial is measured")
	f.DurationVar(&o.warmup, "warmup", 200*time.Millisecond, "how long each trial runs before that")
	f.IntVar(&o.repeats, "repeats", 3, "trials of each library on each workload")
	f.StringVar(&o.json, "json", "", "write every trial's measures to this `file`")
	f.StringVar(&o.charts, "charts", "", "write PNG charts to this `directory`")
	f.StringVar(&o.profiles, "cpuprofile", "", "write the first Go worker's CPU profile to PRESET-LIBRARY.prof in this `directory`")
	return f
}

func (o *options) validate() error {
	w := o.workload
	return errors.Join(
		o.processes.within("processes", 1, 256),
		o.goroutines.within("goroutines", 1, 100_000),
		o.names.within("names", 0, 1_000_000),
		within("hold", w.Hold, 0, time.Second),
		within("pause", w.Pause, 0, time.Second),
		ifGiven(o.given["arrivals"], within("arrivals", w.Arrivals, 1, 1_000_000)),
		within("delay", w.Delay, 0, 100*time.Millisecond),
		ifGiven(o.given["lease"], within("lease", w.Lease, time.Second, time.Hour)),
		ifGiven(o.given["locks"], within("locks", w.Keep, 1, 1_000_000)),
		within("duration", o.duration, 10*time.Millisecond, 30*time.Minute),
		within("warmup", o.warmup, 10*time.Millisecond, 10*time.Minute),
		within("repeats", o.repeats, 1, 1000),
	)
}

func within[T int | time.Duration](flag string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("-%s is %v; it must be from %v to %v", flag, value, least, most)
	}
	return nil
}

func ifGiven(given bool, err error) error {
	if !given {
		return nil
	}
	return err
}

// preparePaths finds a bad path before the trials, not after them.
func (o *options) preparePaths() (err error) {
	if o.baseline != "" {
		if o.baseline, err = filepath.Abs(o.baseline); err == nil {
			_, err = exec.LookPath(o.baseline)
		}
		if err != nil {
			return fmt.Errorf("-baseline: %w", err)
		}
	}
	for _, dir := range []string{o.charts, o.profiles, filepath.Dir(o.json)} {
		if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func usage(flags *flag.FlagSet) string {
	var b strings.Builder
	b.WriteString(`Usage: go -C bench run . [flags]

-processes, -goroutines, -names, -hold, -pause and -arrivals change the presets that -preset names.
Without -preset they describe a workload of their own. Paths are relative to bench/.

Several sizes, as in -processes 2,8,32, run the fanout preset along that axis. So do -goroutines and
-names. Those of the three that have one size, and -hold, -pause, -delay and -redis, hold for every point.

Flags:
`)
	flags.SetOutput(&b)
	flags.PrintDefaults()
	const entry = "  %-25s %s\n"
	b.WriteString("\nPresets:\n")
	for _, p := range presets {
		about := report.Describe(p.workload)
		if p.partOf != "" {
			about = p.partOf + ", with only " + strings.Join(p.ours, " and ") + " of ours"
		}
		fmt.Fprintf(&b, entry, p.name, about)
	}
	fmt.Fprintf(&b, entry, fanOut, "the ways to wait for a message, as goroutines, processes and names grow")
	fmt.Fprintf(&b, entry, speeds, "all the presets that give a ratio to the best Go peer")
	fmt.Fprintf(&b, entry, others, "all the rest")
	b.WriteString("\nLibraries:\n")
	for _, l := range locks.All() {
		fmt.Fprintf(&b, entry, l.Name, l.About)
	}
	return b.String()
}
