package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/cmd/actorlock/internal/supervisor"
	"github.com/actorlock/actorlock/internal/hook"
	"github.com/actorlock/actorlock/manager"
)

// run is the verb "run". It holds the lock for as long as the command, or anything that the
// command has started, is running. It returns the command's exit status.
func run(ctx context.Context, m *manager.Manager, r *request) (int, error) {
	signals := supervisor.CatchSignals()
	job, err := supervisor.Prepare(r.command, r.grace)
	if err != nil {
		return 0, exit.StartFailure(err)
	}
	caught := supervisor.RecordSignals()
	hold, err := acquire(ctx, m, r, signals, job.Broken())
	if err != nil {
		job.Discard()
		return 0, err
	}

	outcome := runJob(job, hold, r, signals)

	if outcome.NeverStarted {
		err = hook.Undo(hold) // nothing ran, so no minimum hold follows
	} else {
		err = hold.Unlock()
	}
	lost := checkRelease(err)
	if lost && outcome.Err == nil {
		outcome.Err = fmt.Errorf("%w before the command ended, with status %d", manager.ErrLost, outcome.Status)
	}
	if outcome.Err != nil {
		return 0, fmt.Errorf("run %q: %w", r.name, outcome.Err)
	}
	if s, found := caught.FatalSignal(outcome); found {
		return outcome.Status, killedBy(s)
	}
	return outcome.Status, nil
}

// acquire waits for the lock. It gives up at a signal, or once broken says that the job could not be started anyway.
func acquire(
	ctx context.Context, m *manager.Manager, r *request, signals <-chan os.Signal, broken <-chan struct{},
) (*manager.Hold, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	waitOver := make(chan struct{})
	var canceler sync.WaitGroup
	canceler.Go(func() {
		for ctx.Err() == nil {
			select {
			case s := <-signals:
				if supervisor.EndsByDefault(s) {
					cancel(killedBy(s.(syscall.Signal)))
				}
			case <-broken:
				cancel(supervisor.ErrBroken)
			case <-waitOver:
				return
			}
		}
	})

	// If someone breaks the lock, we need time to kill the job before the lock passes on.
	options := append(r.options, hook.SlowToStop.(manager.Option))
	hold, err := m.Lock(ctx, r.name, options...)
	close(waitOver)
	canceler.Wait() // from here on, every signal is left for the job
	if ctx.Err() == nil {
		return hold, err
	}
	if err == nil {
		checkRelease(hook.Undo(hold)) // the grant met the cancellation
	}
	return nil, context.Cause(ctx)
}

// runJob runs the job under the hold, and returns once nothing is left of the job.
func runJob(job *supervisor.Job, hold *manager.Hold, r *request, signals <-chan os.Signal) supervisor.Outcome {
	ended := make(chan supervisor.Outcome)
	go func() { ended <- job.Run(limitOf(hold, r.lease), environmentOf(r.name, hold), signals) }()

	select {
	case outcome := <-ended:
		if errors.Is(outcome.Err, supervisor.ErrOutOfTime) {
			outcome.Err = outOfTimeError(outcome)
		}
		return outcome
	case <-hold.Context().Done():
		outcome := stopJob(job, r.grace, ended)
		outcome.Err = fmt.Errorf("%w; the command was stopped", context.Cause(hold.Context()))
		return outcome
	}
}

// limitOf gives a job a deadline that moves out as the lock is renewed, and into the past once the lock is lost.
func limitOf(hold *manager.Hold, lease time.Duration) supervisor.Limit {
	timeToKill := min(lease/10, time.Second) // the job must have gone by the time that the hold would end
	return supervisor.Limit{
		TimeLeft: func() time.Duration { return max(time.Until(hold.Deadline()), 0) - timeToKill },
		Interval: lease / 20,
		Ended:    hold.Context().Done(),
	}
}

// outOfTimeError says, in terms of the lock, that the job's deadline passed.
func outOfTimeError(outcome supervisor.Outcome) error {
	if outcome.NeverStarted {
		return exit.Error{Status: exit.Lost, Err: errors.New("the lock was lost before the command could start")}
	}
	return fmt.Errorf("%w, or was about to be; the command was stopped", manager.ErrLost)
}

// environmentOf returns the job's environment: ours, with the lock's name and its fencing token.
// It leaves out what an outer "actorlock run" has set, whose token is not this lock's.
func environmentOf(name string, hold *manager.Hold) []string {
	const (
		nameIs  = "ACTORLOCK_NAME="
		fenceIs = "ACTORLOCK_FENCE="
	)
	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, nameIs) || strings.HasPrefix(entry, fenceIs)
	})
	if token := hold.Fence(); token != 0 {
		environment = append(environment, fenceIs+strconv.FormatInt(token, 10))
	}
	return append(environment, nameIs+name)
}

// stopJob kills a job that has lost its lock, unless it ends within its grace, and returns what ended yields.
func stopJob(job *supervisor.Job, grace time.Duration, ended <-chan supervisor.Outcome) supervisor.Outcome {
	wait := grace
	for {
		select {
		case outcome := <-ended:
			return outcome
		case <-time.After(wait):
			job.Kill()
			wait = time.Second // and then kill it again, in case it was only just starting
		}
	}
}

// checkRelease reports whether the error of a release says that the lock had been lost. It only
// prints any other error, since a release that Redis missed does not spoil the command's work.
func checkRelease(err error) (lost bool) {
	if errors.Is(err, manager.ErrLost) {
		return true
	}
	if err != nil {
		exit.Complain(fmt.Errorf("%w; the lock may stay until its lease ends", err))
	}
	return false
}
