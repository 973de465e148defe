//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A process is a row of the system's process table.
type process struct{ pid, parent, group int }

// descendants returns all below this process, parents first, but for the spared and all below them.
func descendants(spared []int) []process {
	children := map[int][]process{}
	for _, p := range processes() {
		if !slices.Contains(spared, p.pid) {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	delete(children, os.Getpid()) // the table is not read at one instant, so it may have a loop
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

var refused sync.Once

// send gives all of them one signal before any gets the next.
func send(to []process, signals ...syscall.Signal) {
	for _, s := range signals {
		for _, p := range to {
			if err := syscall.Kill(p.pid, s); errors.Is(err, syscall.EPERM) {
				refused.Do(func() { complain(fmt.Errorf("cannot signal process %d of the command: %w", p.pid, err)) })
			}
		}
	}
}

// killDescendants returns once they have gone. It looks again and again, since one may be forking.
func killDescendants(spared []int) {
	for pause := time.Millisecond; !reapEnded(); pause = min(2*pause, 100*time.Millisecond) {
		left := descendants(spared)
		if len(left) == 0 && len(spared) > 0 {
			return
		}
		// Stopped first, the end of a pipeline cannot take the death of its start for the end of its input.
		send(left, syscall.SIGSTOP, syscall.SIGKILL)
		time.Sleep(pause)
	}
}

// reapEnded reaps the children that have ended, and reports whether none is left.
func reapEnded() (childless bool) {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
	}
}

// reapUntil reaps children until that one has ended, or none is left.
func reapUntil(child int) (status syscall.WaitStatus) {
	for {
		if pid, err := syscall.Wait4(-1, &status, 0, nil); pid == child || errors.Is(err, syscall.ECHILD) {
			return status
		}
	}
}
