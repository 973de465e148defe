//go:build unix

package main

import (
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A signal that actorlock gets must reach the job once: to many programs a second
// Ctrl-C means "do not clean up". Nothing in a signal says whether it was sent to
// actorlock alone, or to a whole group or service, the job included. But in that
// case the relay gets it too.
const (
	// echoWait is how long the relay waits for its own copy. systemd and timeout(1)
	// signal actorlock first, and then the rest.
	echoWait = 100 * time.Millisecond

	// echoLife is how long its own copy waits for actorlock's.
	echoLife = 2 * time.Second
)

// relay is the life of the relay, which is the command's parent.
func relay(own <-chan os.Signal, orders, reports *os.File) {
	runtime.LockOSThread() // the command dies with the thread that started it
	var o order
	decoder := gob.NewDecoder(orders)
	if decoder.Decode(&o) != nil {
		return
	}
	tell := func(r report) { _ = gob.NewEncoder(reports).Encode(r) } // it fails only if actorlock has gone
	if uptime() >= o.Deadline {
		tell(report{Status: exitLost, Failure: "the lock was lost before the command could start"})
		return
	}
	for len(own) > 0 {
		<-own // the job was not there to get it
	}
	interrupts := catch(syscall.SIGINT)
	awaitOrphans := tether()
	command, err := startCommand(o.Command, o.Environment)
	if err != nil {
		tell(report{Status: statusOf(cannotRun(err)), Failure: err.Error()})
		return
	}

	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		status := reapUntil(command)
		awaitOrphans()
		ended <- status
	}()
	status, finished := passOn(command, own, receive(func(s *syscall.Signal) error { return decoder.Decode(s) }), ended)
	if !finished {
		killDescendants(nil)
		return
	}
	signal.Stop(interrupts) // which waits for one that is on its way
	r := report{Status: status.ExitStatus(), Interrupted: len(interrupts) > 0}
	if status.Signaled() {
		r.Status = exitSignal + int(status.Signal())
	}
	tell(r)
}

// passOn gives the job the signals that actorlock has had, until the job ends or actorlock hangs up.
func passOn(command int, own <-chan os.Signal, theirs <-chan syscall.Signal, ended <-chan syscall.WaitStatus) (_ syscall.WaitStatus, finished bool) {
	echoUntil := map[os.Signal]time.Time{}
	due := make(chan syscall.Signal)
	for {
		select {
		case status := <-ended:
			return status, true
		case s := <-own:
			echoUntil[s] = time.Now().Add(echoLife)
		case s, open := <-theirs:
			if !open {
				return 0, false
			}
			time.AfterFunc(echoWait, func() { due <- s })
		case s := <-due:
			job := descendants(pidSet{})
			if left := time.Until(echoUntil[s]); left > 0 {
				echoUntil[s] = time.Now().Add(min(left, echoWait))
				job = outOfReach(job, command)
			}
			send(job, s, syscall.SIGCONT) // a stopped process would not act on s
		}
	}
}

// outOfReach returns who still needs a signal that went to our group. A command
// that got it, and lives, decides that for its children. Otherwise those in other
// groups would keep the lock, and Ctrl-C could not end them.
func outOfReach(job []process, command int) []process {
	group, _ := syscall.Getpgid(0)
	if slices.ContainsFunc(job, func(p process) bool { return p.pid == command && p.group == group }) {
		return nil
	}
	return slices.DeleteFunc(job, func(p process) bool { return p.group == group })
}
