package trial

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// Contend runs a trial in which goroutines take and release locks.
func (r *Rig) Contend(ctx context.Context, p Plan) (m Measures, err error) {
	if err := r.admit(p); err != nil {
		return m, err
	}
	if r, err = r.on(ctx, p.On); err != nil {
		return m, err
	}
	if p.Replicas > 0 {
		var done func()
		if r, done, err = r.replicated(ctx, p.Replicas); err != nil {
			return m, err
		}
		defer done()
	}
	if p.Evicting {
		var done func()
		if r, done, err = r.evicting(ctx); err != nil {
			return m, err
		}
		defer done()
	}
	if p.Idle() {
		p.Warmup = max(p.Warmup, 2*time.Second) // each new hold and watch has a check or two of its own
	}
	if p.FanOut {
		p = stretch(p)
	}
	p.Warmup += p.Deadline // no call can fail sooner
	if p.Stall > 0 {
		p.Warmup = workload.Recovery
	}
	if p.Library.Kind == locks.JavaPeer {
		p.Warmup = max(p.Warmup, 1500*time.Millisecond) // a warm JVM still recompiles for a new workload
	}
	err = r.stage(ctx, p, func(ctx context.Context, workers crew, job worker.Job) (err error) {
		if p.FanOut {
			m, err = r.fanOut(ctx, p, workers, job)
			return err
		}
		idle, errIdle := r.servers.audience(ctx) // the workers connect only when they get their job
		if err := begin(workers, job, nil); err != nil {
			return err
		}
		// Listing the clients is work for Redis, so it is done in the warm-up.
		var busy audience
		var errBusy error
		m, err = r.measure(ctx, p, workers, func() { busy, errBusy = r.servers.audience(ctx) })
		if errIdle == nil && errBusy == nil { // a server that was given may not allow it
			m.addAudience(idle, busy)
		}
		return err
	})
	return m, err
}

// begin deals out the job and the parked names, and starts the workers once all have connected.
func begin(workers crew, job worker.Job, parked []string) error {
	for i, p := range workers {
		job.Process = i
		if i >= job.Measured() {
			job.Library = locks.Neighbour
		}
		job.Awaited = parked[i*len(parked)/len(workers) : (i+1)*len(parked)/len(workers)]
		if err := p.Encode(job); err != nil {
			return err
		}
		job.Profile = ""
	}
	if _, err := hear[worker.Signal](workers); err != nil {
		return err
	}
	return tell(workers, worker.Signal{})
}

// measure lets running workers warm up, watches them for the plan's duration, and stops them.
// It calls warm, if that is not nil, once three quarters of the warm-up have passed.
func (r *Rig) measure(ctx context.Context, p Plan, workers crew, warm func()) (Measures, error) {
	start := time.Now().Add(p.Warmup)
	end := start.Add(p.Duration)
	if err := tell(workers, worker.Window{Start: start.UnixNano(), End: end.UnixNano()}); err != nil {
		return Measures{}, err
	}
	if warm != nil && sleep(ctx, time.Until(start)-p.Warmup/4) == nil {
		warm()
	}
	done, errWatch := r.watch(ctx, start, end)
	if err := errors.Join(errWatch, tell(workers, worker.Signal{})); err != nil {
		return Measures{}, err
	}
	results, err := hear[worker.Result](workers)
	if err != nil {
		return Measures{}, err
	}
	m := combine(p.Spec, results[:p.Measured()], p.Duration)
	if p.Neighbours() > 0 {
		m.addNeighbours(combine(p.Spec, results[p.Measured():], p.Duration))
	}
	if done != nil {
		m.addWork(*done, results)
	}
	return m, nil
}

// watch waits out a window, and returns what the servers did in it, or nil if they do not say.
func (r *Rig) watch(ctx context.Context, start, end time.Time) (*work, error) {
	if r.servers[0].opaque != nil {
		return nil, sleep(ctx, time.Until(end))
	}
	before, errBefore := r.workAt(ctx, start)
	after, errAfter := r.workAt(ctx, end)
	return new(after.since(before, end.Sub(start))), errors.Join(errBefore, errAfter)
}

func (r *Rig) workAt(ctx context.Context, t time.Time) (work, error) {
	if err := sleep(ctx, time.Until(t)); err != nil {
		return work{}, err
	}
	return r.servers.work(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
