//go:build unix

package supervisor

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/clock"
	"github.com/actorlock/actorlock/manager"
)

// A job is a command and all that it starts. It stays in our caller's process
// group, as under flock(1), so the terminal and the shell treat it as their own.
// Two more copies of this program stand between it and us:
//
//	actorlock           holds the lock
//	  job-keeper        in a session of its own; kills the job at a deadline
//	    job-relay       in the caller's group; starts the job, and passes signals on
//	      the command
//
// Each of the three adopts orphans, and kills all below it if a neighbour dies.
// So any one of them is enough to end the job.
type Job struct {
	command []string
	lease   time.Duration

	tree      tree
	strangers pidSet // children that we had before, such as a shell's >(tee log)

	keeper       int                // its process id
	keeperEnded  chan struct{}      // closed once we have reaped it
	keeperStatus syscall.WaitStatus // set by then

	deadlines *os.File // to the keeper
	orders    *os.File // to the relay: one order, and then signals
	encoder   *gob.Encoder
	reports   *os.File // a byte from the keeper once it is in place, and a report from the relay
}

// Prepare starts the helpers before the wait, during which a deploy may remove our binary.
func Prepare(command []string, lease, grace time.Duration) (*Job, error) {
	if err := checkCommand(command[0]); err != nil {
		return nil, err
	}
	t, err := newTree()
	if err != nil {
		return nil, err
	}
	j := &Job{command: command, lease: lease, tree: t, keeperEnded: make(chan struct{})}
	if !reapEnded() {
		j.strangers = pidsOf(t.members(pidSet{}))
	}

	var theirs [3]*os.File
	var errs [3]error
	theirs[0], j.deadlines, errs[0] = os.Pipe()
	theirs[1], j.orders, errs[1] = os.Pipe()
	j.reports, theirs[2], errs[2] = os.Pipe()
	err = errors.Join(errs[:]...)
	if err == nil {
		j.encoder = gob.NewEncoder(j.orders)
		j.keeper, err = startHelper(keeperName, theirs[:], t.mark, grace.String())
	}
	for _, pipe := range theirs {
		_ = pipe.Close()
	}
	if err != nil {
		return nil, err
	}
	go j.reap()
	return j, nil
}

// reap runs from the start of the wait, which may last for weeks. As a container's first
// process we are given all of its orphans, such as those that a health check leaves.
func (j *Job) reap() {
	j.keeperStatus = reapUntil(j.keeper)
	close(j.keeperEnded)
}

// Broken is closed if the job can no longer be started.
func (j *Job) Broken() <-chan struct{} { return j.keeperEnded }

// Run returns once nothing is left of the job.
func (j *Job) Run(hold *manager.Hold, environment []string, signals <-chan os.Signal) Outcome {
	if j.tree.mark != "" {
		environment = append(environment, j.tree.variable())
	}
	_, err := j.reports.Read(make([]byte, 1))
	deadline := j.deadline(hold)
	if err != nil || j.allowUntil(deadline) != nil || j.encoder.Encode(order{j.command, environment, deadline}) != nil {
		j.Discard()
		return Outcome{Unstarted: true, Err: ErrBroken}
	}
	done := make(chan struct{})
	defer close(done)
	go j.keepAlive(hold, done)
	go func() {
		for {
			select {
			case s := <-signals:
				_ = j.encoder.Encode(s.(syscall.Signal)) // it fails only once the job is over
			case <-done:
				return
			}
		}
	}()
	return j.wait()
}

// deadline is somewhat before the hold would end, since killing takes time.
func (j *Job) deadline(hold *manager.Hold) time.Duration {
	now := uptime() // first, so that a pause here makes the deadline earlier
	return now + max(time.Until(hold.Deadline()), 0) - min(j.lease/10, time.Second)
}

func (j *Job) allowUntil(deadline time.Duration) error {
	return binary.Write(j.deadlines, binary.BigEndian, deadline)
}

// keepAlive moves the keeper's deadline out as the lock is renewed, and into the past once it is lost.
func (j *Job) keepAlive(hold *manager.Hold, done <-chan struct{}) {
	// A suspend may leave the keeper little time, so the renewal that follows must reach it soon.
	tick := time.Tick(min(j.lease/20, clock.Nap))
	lost := hold.Context().Done()
	for {
		select {
		case <-done:
			return
		case <-tick:
		case <-lost:
			lost = nil
		}
		_ = j.allowUntil(j.deadline(hold)) // wait deals with a keeper that has gone
	}
}

// Kill has both helpers kill the job.
func (j *Job) Kill() {
	_ = j.deadlines.Close()
	_ = j.orders.Close()
	_ = syscall.Kill(j.keeper, syscall.SIGCONT) // we wait for it, so it must not stay frozen
}

func (j *Job) wait() Outcome {
	<-j.keeperEnded
	keeper := j.keeperStatus
	j.Kill()
	if !keeper.Exited() {
		j.tree.kill(j.strangers)
	}
	var r report
	switch err := gob.NewDecoder(j.reports).Decode(&r); {
	case r.Failure != "":
		return Outcome{Unstarted: true, Err: exit.Error{Status: r.Status, Err: errors.New(r.Failure)}}
	case keeper.ExitStatus() == exit.Lost:
		return Outcome{Err: fmt.Errorf("%w, or was about to be; the command was stopped", manager.ErrLost)}
	case err != nil:
		return Outcome{Err: exit.Error{Status: exit.Signal + int(syscall.SIGKILL), Err: errors.New("the command was killed, because its keeper was")}}
	}
	return Outcome{Status: r.Status, Interrupted: r.Interrupted}
}

// Discard is for a job that will not be run.
func (j *Job) Discard() {
	j.Kill()
	<-j.keeperEnded
}
