package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/internal/hook"
	"github.com/actorlock/actorlock/manager"
)

// An outcome is what became of a job.
type outcome struct {
	status      int
	interrupted bool  // by Ctrl-C, whatever the job made of that
	unstarted   bool  // nothing ran
	err         error // in place of a status
}

// run holds the lock for as long as the command, or anything that it started, is running.
func run(ctx context.Context, m *manager.Manager, r *request) (int, error) {
	signals := catch(passedOn()...)
	job, err := prepareJob(r)
	if err != nil {
		return 0, cannotRun(err)
	}
	// A second copy, to look back on. Each has a channel of its own, which weeks of another cannot fill.
	var caught []chan os.Signal
	for _, s := range fatalSignals {
		caught = append(caught, catch(s))
	}
	hold, err := acquire(ctx, m, r, signals, job.broken())
	if err != nil {
		job.discard()
		return 0, err
	}

	ended := make(chan outcome)
	go func() { ended <- job.run(hold, environmentOf(r.name, hold), signals) }()
	var end outcome
	select {
	case end = <-ended:
	case <-hold.Context().Done():
		end = stop(job, r.grace, ended)
		end.err = fmt.Errorf("%w; the command was stopped", context.Cause(hold.Context()))
	}

	if lost := release(hold, end.unstarted); lost && end.err == nil {
		end.err = fmt.Errorf("%w before the command ended, with status %d", manager.ErrLost, end.status)
	}
	if end.err != nil {
		return 0, fmt.Errorf("run %q: %w", r.name, end.err)
	}
	return end.status, fatalSignal(end, caught)
}

// catch leaves alone a signal that is ignored, as under nohup, so that the command inherits that.
func catch(signals ...os.Signal) chan os.Signal {
	caught := make(chan os.Signal, 64)
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}

var errBroken = withStatus{exitCannotRun, errors.New("the command's keeper was killed during the wait")}

// acquire waits for the lock. It gives up at a signal, or once the job could not be started anyway.
func acquire(ctx context.Context, m *manager.Manager, r *request, signals <-chan os.Signal, broken <-chan struct{}) (*manager.Hold, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	over, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for ctx.Err() == nil {
			select {
			case s := <-signals:
				if endsTheWait(s) {
					cancel(killedBy(s.(syscall.Signal)))
				}
			case <-broken:
				cancel(errBroken)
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
func stop(j *job, grace time.Duration, ended <-chan outcome) outcome {
	for wait := grace; ; wait = time.Second {
		select {
		case end := <-ended:
			return end
		case <-time.After(wait):
			j.kill() // and again, in case it was only just starting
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
		complain(fmt.Errorf("%w; the lock may stay until its lease ends", err))
	}
	return lost
}

// fatalSignal returns the signal that we caught and that ended the job, if there
// is one. A shell leaves its loop, and systemd calls a stop clean, only if we die of it.
func fatalSignal(end outcome, caught []chan os.Signal) error {
	if isFirstProcess() {
		return nil // the job's own status says more than a signal that we could only name
	}
	if end.interrupted {
		return killedBy(syscall.SIGINT)
	}
	for _, copies := range caught {
		signal.Stop(copies) // which waits for one that is on its way
		if len(copies) == 0 {
			continue
		}
		if s := (<-copies).(syscall.Signal); end.status == exitSignal+int(s) {
			return killedBy(s)
		}
	}
	return nil
}

// isFirstProcess reports whether we are a container's first process, which cannot die of a signal of its own.
func isFirstProcess() bool { return os.Getpid() == 1 }

func cannotRun(err error) error {
	if _, named := errors.AsType[withStatus](err); named {
		return err
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withStatus{exitNotFound, err}
	}
	return withStatus{exitCannotRun, err}
}
