// Package trial runs one library on one workload, in worker processes, and measures it.
//
// The program that uses it must call [worker.Divert] first, because the workers are copies of it.
package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/witness"
	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/bench/rig/redisson/peer"
)

// patience is how long a trial may overrun before its workers count as stuck.
const patience = 3 * time.Minute

// Unfit says why the server cannot run a trial, in words that follow "it".
type Unfit string

func (u Unfit) Error() string { return string(u) }

// A Plan is one trial.
type Plan struct {
	workload.Spec
	Library          locks.Library
	Warmup, Duration time.Duration
	Worker           string // the program that Go workers run, if it is not this one
	Profile          string // where the first worker writes a CPU profile, if anywhere
}

// A Rig runs trials, one at a time.
type Rig struct {
	servers deployment
	others  map[workload.Deployment]deployment
	dir     string

	// Each Go trial has new processes. JVMs take long to warm up, so they stay.
	jvms crew
	java []string
}

// Open uses the server at url, or starts one if url is empty.
func Open(ctx context.Context, url string) (*Rig, error) {
	var s *server
	var err error
	if url == "" {
		s, err = startServer(ctx)
	} else {
		s, err = openServer(ctx, url, nil)
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "actorlock-bench-")
	if err != nil {
		s.close()
		return nil, err
	}
	return &Rig{servers: deployment{s}, others: map[workload.Deployment]deployment{}, dir: dir}, nil
}

// Server returns the server's kind and version.
func (r *Rig) Server() string {
	return r.servers[0].version
}

// Check returns an error if the server cannot give the figures that a workload reports.
func (r *Rig) Check(w workload.Spec) error {
	if w.Deadline > 0 {
		return nil
	}
	return r.servers[0].opaque
}

// Close ends all that the rig started.
func (r *Rig) Close() {
	r.jvms.close()
	r.servers.close()
	for _, d := range r.others {
		d.close()
	}
	_ = os.RemoveAll(r.dir)
}

// stage gives run a crew and a job under a new prefix, and clears up after it.
func (r *Rig) stage(ctx context.Context, p Plan, run func(context.Context, crew, worker.Job) error) (err error) {
	prefix := "bench:" + rand.Text()[:16] + ":"
	// This runs last, when neither a worker nor the route can deliver another command.
	defer func() { err = errors.Join(err, r.servers.remove(prefix)) }()

	job := worker.Job{
		Spec:    p.Spec,
		NoLoop:  r.servers[0].noLoop,
		Library: p.Library.Name,
		Prefix:  prefix,
		Witness: filepath.Join(r.dir, rand.Text()),
		Profile: p.Profile,
	}
	relays, err := r.servers.route(&job)
	for _, relay := range relays {
		defer relay.Close()
	}
	if err != nil {
		return err
	}
	if p.Silence == workload.NoChannels {
		if err := r.servers.denyChannels(ctx, &job); err != nil {
			return err
		}
	}
	if err := witness.Create(job.Witness, max(p.Names, 1)); err != nil {
		return err
	}

	workers, dismiss, err := r.hire(p)
	defer dismiss()
	if err != nil {
		return err
	}
	limit := patience + p.Warmup + p.Duration + 2*p.Lease
	if p.Library.Kind == locks.JavaPeer {
		limit += time.Duration(p.Processes) * time.Minute // to warm up
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("the trial is stuck"))
	defer cancel()
	defer workers.guard(ctx)()

	if err = run(ctx, workers, job); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil && p.Library.Kind == locks.JavaPeer { // they may be in the middle of a dialogue
		r.jvms.close()
		r.jvms = nil
	}
	return err
}

func (r *Rig) hire(p Plan) (workers crew, dismiss func(), err error) {
	if p.Library.Kind != locks.JavaPeer {
		self, err := os.Executable()
		if err == nil {
			err = workers.grow(p.Processes, []string{cmp.Or(p.Worker, self)})
		}
		return workers, workers.close, err
	}
	if r.java == nil {
		r.java, err = peer.Build(r.dir)
	}
	if err == nil {
		err = r.jvms.grow(p.Processes, r.java)
	}
	return r.jvms[:min(p.Processes, len(r.jvms))], func() {}, err
}
