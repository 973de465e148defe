//go:build unix

package supervisor

import (
	"encoding/binary"
	"os"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/internal/clock"
)

// keep is the life of the keeper, which is there for this:
//
//  1. actorlock is killed or frozen, alone or with its process group.
//  2. Nobody renews the lock, and it passes to another host.
//  3. The job, or a part of it that has left the group, is still running.
//
// It returns exit.Lost if a deadline passed.
func keep(t tree, deadlines, orders, reports *os.File, grace time.Duration) (status int) {
	relay, warnings, err := startRelay(t, orders, reports)
	if err != nil {
		exit.Complain(err)
		return exit.CannotRun
	}
	defer t.kill(nil)

	// The relay stays behind in the caller's group. Had we only left the group and
	// not the session, the kernel would take us for a shell that can resume it.
	_, _ = syscall.Setsid() // it fails only for the leader of a group
	_, _ = reports.Write([]byte{0})
	_ = orders.Close()
	_ = reports.Close()

	ended := make(chan syscall.WaitStatus, 1)
	go func() { ended <- reapUntil(relay) }()
	moved := receive(func(deadline *time.Duration) error { return binary.Read(deadlines, binary.BigEndian, deadline) })

	var deadline time.Duration     // the latest, on uptime
	var look <-chan time.Time      // when to see whether that has passed; nil before the first, and once one has
	var graceOver <-chan time.Time // nil until the job has had SIGTERM
	for {
		select {
		case <-ended:
			return status
		case next, open := <-moved:
			if !open {
				return status
			}
			if status != exit.Lost {
				deadline = next
				look = napTowards(deadline)
			}
		case <-look:
			if uptime() < deadline {
				look = napTowards(deadline)
				continue
			}
			if grace == 0 {
				return exit.Lost
			}
			status = exit.Lost
			look = nil
			graceOver = time.After(grace)
			_, _ = warnings.Write([]byte{0})           // if the relay has gone, we hear of it next
			send(t.members(pidSet{}), syscall.SIGCONT) // the relay may be frozen, and the job with it
		case <-graceOver:
			return exit.Lost
		}
	}
}

// startRelay also returns a pipe, on which a byte has the relay give the job SIGTERM.
func startRelay(t tree, orders, reports *os.File) (pid int, warnings *os.File, _ error) {
	theirs, warnings, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = theirs.Close() }()
	pid, err = startHelper(relayName, []*os.File{orders, reports, theirs}, t.mark)
	return pid, warnings, err
}

// napTowards yields at the deadline or sooner. One timer for the whole
// wait would be late by as long as the machine is suspended meanwhile.
func napTowards(deadline time.Duration) <-chan time.Time {
	return time.After(min(deadline-uptime(), clock.Nap))
}
