package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/cmd/actorlock/internal/supervisor"
	"github.com/actorlock/actorlock/internal/hook"
	"github.com/actorlock/actorlock/manager"
)

// run holds the lock for as long as the command, or anything that it started, is running.
func run(ctx context.Context, m *manager.Manager, r *request) (int, error) {
	signals := supervisor.Catch(supervisor.PassedOn()...)
	job, err := supervisor.Prepare(r.command, r.lease, r.grace)
	if err != nil {
		return 0, exit.StartFailure(err)
	}
	// A second copy, to look back on. Each has a channel of its own, which weeks of another cannot fill.
	var caught []chan os.Signal
	for _, s := range supervisor.FatalSignals {
		caught = append(caught, supervisor.Catch(s))
	}
	hold, err := acquire(ctx, m, r, signals, job.Broken())
	if err != nil {
		job.Discard()
		return 0, err
	}

	ended := make(chan supervisor.Outcome)
	go func() { ended <- job.Run(hold, environmentOf(r.name, hold), signals) }()
	var end supervisor.Outcome
	select {
	case end = <-ended:
	case <-hold.Context().Done():
		end = stop(job, r.grace, ended)
		end.Err = fmt.Errorf("%w; the command was stopped", context.Cause(hold.Context()))
	}

	if lost := release(hold, end.Unstarted); lost && end.Err == nil {
		end.Err = fmt.Errorf("%w before the command ended, with status %d", manager.ErrLost, end.Status)
	}
	if end.Err != nil {
		return 0, fmt.Errorf("run %q: %w", r.name, end.Err)
	}
	return end.Status, fatalSignal(end, caught)
}

// acquire waits for the lock. It gives up at a signal, or once the job could not be started anyway.
func acquire(ctx context.Context, m *manager.Manager, r *request, signals <-chan os.Signal, broken <-chan struct{}) (*manager.Hold, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	over, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for ctx.Err() == nil {
			select {
			case s := <-signals:
				if supervisor.EndsTheWait(s) {
					cancel(killedBy(s.(syscall.Signal)))
				}
			case <-broken:
				cancel(supervisor.ErrBroken)
			case <-over:
				return
			}
		}
	}()
	hold, err := m.Lock(ctx, r.name, append(r.options, hook.SlowToStop.(manager.Option))...)
	close(over)
	<-watched
	if ctx.Err() == nil {
		return hold, err
	}
	if err == nil {
		release(hold, true)
	}
	return nil, context.Cause(ctx)
}

// environmentOf leaves out what an outer run has set: its token is not this lock's.
func environmentOf(name string, hold *manager.Hold) []string {
	const nameIs, fenceIs = "ACTORLOCK_NAME=", "ACTORLOCK_FENCE="
	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, nameIs) || strings.HasPrefix(entry, fenceIs)
	})
	if token := hold.Fence(); token != 0 {
		environment = append(environment, fenceIs+strconv.FormatInt(token, 10))
	}
	return append(environment, nameIs+name)
}

// stop kills a job that has lost its lock, unless it ends within its grace.
func stop(j *supervisor.Job, grace time.Duration, ended <-chan supervisor.Outcome) supervisor.Outcome {
	for wait := grace; ; wait = time.Second {
		select {
		case end := <-ended:
			return end
		case <-time.After(wait):
			j.Kill() // and again, in case it was only just starting
		}
	}
}

// release reports only a loss. A release that Redis missed does not undo the command's work.
func release(hold *manager.Hold, unused bool) (lost bool) {
	var err error
	if unused {
		err = hook.Undo(hold)
	} else {
		err = hold.Unlock()
	}
	if lost = errors.Is(err, manager.ErrLost); err != nil && !lost {
		exit.Complain(fmt.Errorf("%w; the lock may stay until its lease ends", err))
	}
	return lost
}

// fatalSignal returns the signal that we caught and that ended the job, if there
// is one. A shell leaves its loop, and systemd calls a stop clean, only if we die of it.
func fatalSignal(end supervisor.Outcome, caught []chan os.Signal) error {
	if supervisor.IsFirstProcess() {
		return nil // the job's own status says more than a signal that we could only name
	}
	if end.Interrupted {
		return killedBy(syscall.SIGINT)
	}
	for _, copies := range caught {
		signal.Stop(copies) // which waits for one that is on its way
		if len(copies) == 0 {
			continue
		}
		if s := (<-copies).(syscall.Signal); end.Status == exit.Signal+int(s) {
			return killedBy(s)
		}
	}
	return nil
}
