//go:build unix

package supervisor

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/clock"
)

// A Job is a command and all that it starts, as actorlock sees it. The package comment
// draws its processes and pipes.
type Job struct {
	command []string // the program and its arguments
	tree    tree     // finds the job's processes, in case we must kill them ourselves

	// strangers are the processes that were below us before the job, such as a shell's
	// >(tee log). We never kill them. It is nil if we had no child.
	strangers pidSet

	keeperPID    int
	keeperEnded  chan struct{}      // closed once we have reaped the keeper
	keeperStatus syscall.WaitStatus // valid once keeperEnded is closed

	deadlines    *os.File     // our end of the pipe to the keeper
	orders       *os.File     // our end of the pipe to the relay
	orderEncoder *gob.Encoder // makes every write to orders
	reports      *os.File     // our end of the pipe from both helpers
}

// errKilled means that a helper died while the job ran, and that a survivor killed the job.
var errKilled = exit.Error{
	Status: exit.Signal + int(syscall.SIGKILL),
	Err:    errors.New("the command was killed, because its keeper was"),
}

// Prepare checks the command and starts the helpers. It must come before any long wait, during
// which a deploy may remove our binary. From then on, this package reaps all of our children.
//
// With a grace, the job gets SIGTERM at its deadline, and is killed only that much later.
func Prepare(command []string, grace time.Duration) (*Job, error) {
	if err := checkCommand(command[0]); err != nil {
		return nil, err
	}
	t, err := newTree()
	if err != nil {
		return nil, err
	}
	j := &Job{command: command, tree: t, keeperEnded: make(chan struct{})}
	if childless := reapEnded(); !childless {
		j.strangers = pidsOf(t.members())
	}
	if err := j.startKeeper(grace); err != nil {
		return nil, err
	}
	go j.reap()
	return j, nil
}

// startKeeper makes our three pipes, and starts the keeper with their far ends.
func (j *Job) startKeeper(grace time.Duration) error {
	deadlinesRead, deadlinesWrite, deadlinesErr := os.Pipe()
	ordersRead, ordersWrite, ordersErr := os.Pipe()
	reportsRead, reportsWrite, reportsErr := os.Pipe()
	farEnds := []*os.File{deadlinesRead, ordersRead, reportsWrite}
	defer func() {
		for _, end := range farEnds {
			_ = end.Close()
		}
	}()
	err := errors.Join(deadlinesErr, ordersErr, reportsErr)
	if err != nil {
		return err
	}

	j.deadlines = deadlinesWrite
	j.orders = ordersWrite
	j.orderEncoder = gob.NewEncoder(ordersWrite)
	j.reports = reportsRead
	j.keeperPID, err = startHelper(keeperName, farEnds, j.tree.mark, grace.String())
	return err
}

// reap reaps our children until the keeper has ended. It begins before the job does, since the
// wait for that may last for weeks, and a container's first process is given all of the
// container's orphans, such as those that a health check leaves.
func (j *Job) reap() {
	j.keeperStatus = reapUntil(j.keeperPID)
	close(j.keeperEnded)
}

// Broken returns a channel that is closed if the job can no longer be started.
func (j *Job) Broken() <-chan struct{} { return j.keeperEnded }

// Run starts the command with that environment, and forwards the signals to the job.
// It returns once nothing is left of the job, which is killed if it exceeds the limit.
func (j *Job) Run(limit Limit, environment []string, signals <-chan os.Signal) Outcome {
	if err := j.start(limit, environment); err != nil {
		j.Discard()
		return Outcome{NeverStarted: true, Err: ErrBroken}
	}
	done := make(chan struct{})
	defer close(done)
	go j.sendDeadlines(limit, done)
	go j.sendSignals(signals, done)
	return j.wait()
}

// start orders the relay to start the command, once the keeper is in place and has a deadline.
// It fails only if a helper has gone.
func (j *Job) start(limit Limit, environment []string) error {
	if j.tree.isMarked() {
		environment = append(environment, j.tree.variable())
	}
	if _, err := j.reports.Read(make([]byte, 1)); err != nil {
		return err
	}
	deadline := deadlineOf(limit)
	if err := j.sendDeadline(deadline); err != nil {
		return err
	}
	return j.orderEncoder.Encode(order{Command: j.command, Environment: environment, Deadline: deadline})
}

// deadlineOf returns the limit's present deadline, as a time on uptime.
func deadlineOf(limit Limit) time.Duration {
	now := uptime() // first, so that a pause here makes the deadline earlier
	return now + limit.TimeLeft()
}

func (j *Job) sendDeadline(deadline time.Duration) error {
	return binary.Write(j.deadlines, binary.BigEndian, deadline)
}

// sendDeadlines keeps the keeper's deadline in step with the limit, until done is closed.
func (j *Job) sendDeadlines(limit Limit, done <-chan struct{}) {
	// A suspend may leave the keeper little time, so the deadline that follows must reach it soon.
	tick := time.Tick(min(limit.Interval, clock.Nap))
	ended := limit.Ended
	for {
		select {
		case <-done:
			return
		case <-tick:
		case <-ended:
			ended = nil
		}
		_ = j.sendDeadline(deadlineOf(limit)) // wait deals with a keeper that has gone
	}
}

// sendSignals tells the relay of each signal, until done is closed.
func (j *Job) sendSignals(signals <-chan os.Signal, done <-chan struct{}) {
	for {
		select {
		case s := <-signals:
			_ = j.orderEncoder.Encode(s.(syscall.Signal)) // it fails only once the job is over
		case <-done:
			return
		}
	}
}

// wait returns once the keeper has ended, and nothing is left of the job.
func (j *Job) wait() Outcome {
	<-j.keeperEnded
	j.Kill()
	if !j.keeperStatus.Exited() {
		j.tree.kill(j.strangers) // a keeper that was killed has not done this itself
	}

	var r report
	err := gob.NewDecoder(j.reports).Decode(&r)
	switch {
	case r.TooLate:
		return Outcome{NeverStarted: true, Err: ErrOutOfTime}
	case r.StartFailure != "":
		return Outcome{NeverStarted: true, Err: exit.Error{Status: r.Status, Err: errors.New(r.StartFailure)}}
	case j.keeperStatus.ExitStatus() == keeperOutOfTime:
		return Outcome{Err: ErrOutOfTime}
	case err != nil:
		return Outcome{Err: errKilled}
	}
	return Outcome{Status: r.Status, Interrupted: r.Interrupted}
}

// Kill has both helpers kill the job, and does not wait for that. It may be called
// during Run, and more than once.
func (j *Job) Kill() {
	_ = j.deadlines.Close()
	_ = j.orders.Close()
	_ = syscall.Kill(j.keeperPID, syscall.SIGCONT) // we wait for the keeper, so it must not stay frozen
}

// Discard ends the helpers of a job that will not be run.
func (j *Job) Discard() {
	j.Kill()
	<-j.keeperEnded
}
