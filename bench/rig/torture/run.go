package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// progressTimeout is how long after the last fault every client must have had every lock, in every mode.
const progressTimeout = 30 * time.Second

// A trial is one run of a scenario.
type trial struct {
	*deployment
	rng     *rand.Rand
	journal *journal
	counter *Counter
	fleet   []*member
}

func (s scenario) run(ctx context.Context, set settings) report {
	r := report{scenario: s}
	if r.dir, r.err = os.MkdirTemp("", "torture-"+s.name+"-"); r.err != nil {
		return r
	}
	if r.err = s.runIn(ctx, &r, set); !r.failed() && !set.keep {
		r.dir, r.err = "", os.RemoveAll(r.dir)
	}
	return r
}

func (s scenario) runIn(ctx context.Context, r *report, set settings) error {
	history, err := os.Create(filepath.Join(r.dir, "history.jsonl"))
	if err != nil {
		return err
	}
	defer func() { _ = history.Close() }()
	log, err := os.Create(filepath.Join(r.dir, "clients.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	t := &trial{rng: rand.New(rand.NewPCG(set.seed, 0)), journal: newJournal(history), counter: newCounter(!s.control)}
	if t.deployment, err = s.start(r.dir); err != nil {
		return err
	}
	r.defaults = t.Defaults
	began := now()
	err = t.conduct(ctx, set.duration, log)
	ended := now()
	for _, m := range t.fleet {
		m.close()
	}
	t.close()
	r.judge(t.journal, t.counter, began, ended)
	return errors.Join(err, t.journal.file.Flush())
}

func (t *trial) conduct(ctx context.Context, duration time.Duration, log *os.File) error {
	listener, err := t.counter.serve()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	for i := range clientCount {
		m := &member{journal: t.journal, log: log}
		m.orders = orders{access: t.access, Client: i, Counter: listener.Addr().String()}
		t.fleet = append(t.fleet, m)
		if err := m.connect(t.deployment); err != nil {
			return err
		}
		if err := m.start(t.rng.Uint64()); err != nil {
			return err
		}
	}
	if t.Proxied {
		defer disturb(t.fleet...)() // no notice passes
	}
	if t.plot != nil {
		t.awaitProgress() // so that the plot finds every client at work
	}
	if err := t.storm(ctx, duration); err != nil {
		return err
	}
	for _, f := range disturbingAll(t.fleet, t.finale) {
		if _, err := f.strike(t.journal, t.rng); err != nil {
			return err
		}
	}
	t.awaitProgress()
	if t.plot == nil && !t.Proxied {
		if err := t.breakInCalm(); err != nil {
			return err
		}
	}
	var retiring sync.WaitGroup
	for _, m := range t.fleet {
		retiring.Go(m.retire)
	}
	retiring.Wait()
	return t.judgeLeftovers()
}

// awaitProgress waits until every client has had every lock once more, in every mode.
func (t *trial) awaitProgress() {
	calm := now()
	if !eventually(progressTimeout, func() bool { return len(t.journal.unserved(t.access, calm)) == 0 }) {
		t.journal.violate("no progress in %v without faults: %+v", progressTimeout, t.journal.unserved(t.access, calm))
	}
}

// A faultSeries is faults that come one after another, with rests of up to rest.
type faultSeries struct {
	faults []fault
	rest   time.Duration
}

// storm runs the plot, or else three series of faults side by side, so that they meet in every combination.
func (t *trial) storm(ctx context.Context, duration time.Duration) error {
	stormy, stop := context.WithTimeout(ctx, duration)
	defer stop()
	series := []faultSeries{
		{networkFaults(t.fleet), lease},
		{clientFaults(t.fleet, t.counter), 3 * lease},
		{append(disturbingAll(t.fleet, t.faults), t.breaking()), 3 * lease},
	}
	if t.plot != nil {
		series = []faultSeries{{t.plot(t), lease}}
	}
	errs := make([]error, len(series))
	var running sync.WaitGroup
	for i, s := range series {
		rng := fork(t.rng)
		running.Go(func() {
			defer stop()
			errs[i] = inflict(stormy, t.journal, rng, s.faults, s.rest)
		})
	}
	running.Wait()
	return errors.Join(append(errs, context.Cause(ctx))...)
}

// eventually reports whether done came true within limit.
func eventually(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
