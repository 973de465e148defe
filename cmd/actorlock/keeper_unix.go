//go:build unix

package main

import (
	"encoding/binary"
	"os"
	"syscall"
	"time"
)

// keep is the life of the keeper, which is there for this:
//
//  1. actorlock is killed or frozen, alone or with its process group.
//  2. Nobody renews the lock, and it passes to another host.
//  3. The job, or a part of it that has left the group, is still running.
//
// It returns exitLost if a deadline passed.
func keep(deadlines, orders, reports *os.File, grace time.Duration) (status int) {
	relay, err := startHelper(relayName, []*os.File{orders, reports})
	if err != nil {
		complain(err)
		return exitCannotRun
	}
	defer killDescendants(nil)

	// The relay stays behind in the caller's group. Had we only left the group and
	// not the session, the kernel would take us for a shell that can resume it.
	_, _ = syscall.Setsid() // it fails only for the leader of a group
	_, _ = reports.Write([]byte{0})
	_, _ = orders.Close(), reports.Close()

	ended := make(chan syscall.WaitStatus, 1)
	go func() { ended <- reapUntil(relay) }()
	moved := receive(func(deadline *time.Duration) error { return binary.Read(deadlines, binary.BigEndian, deadline) })

	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-ended:
			return status
		case deadline, open := <-moved:
			if !open {
				return status
			}
			if status != exitLost {
				due = time.After(deadline - uptime())
			}
		case <-due:
			if status == exitLost || grace == 0 {
				return exitLost
			}
			status, due = exitLost, time.After(grace)
			send(descendants(pidSet{}), syscall.SIGTERM, syscall.SIGCONT)
		}
	}
}

// receive yields what read reads from a pipe, and is closed when the pipe is.
func receive[T time.Duration | syscall.Signal](read func(*T) error) <-chan T {
	values := make(chan T)
	go func() {
		defer close(values)
		for value := new(T); read(value) == nil; {
			values <- *value
		}
	}()
	return values
}
