//go:build unix

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"syscall"
	"time"
)

// A process is a row of the system's process table.
type process struct{ pid, parent, group int }

// A pidSet is a set of process ids.
type pidSet map[int]bool

// descendants returns all below this process, parents first. It does not look at
// outsiders, nor below them, and adds to them all others that it meets.
func descendants(outsiders pidSet) []process {
	children := map[int][]process{}
	for _, p := range processes(outsiders) {
		children[p.parent], outsiders[p.pid] = append(children[p.parent], p), true
	}
	found := children[os.Getpid()]
	delete(children, os.Getpid()) // the table is not read at one instant, so it may have a loop
	for i := 0; i < len(found); i++ {
		delete(outsiders, found[i].pid)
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

// killDescendants returns once all but the spared have gone. One look is not enough:
//
//  1. We read the process table, which takes some milliseconds.
//  2. A process that we found starts another, and ends.
//  3. Our signal reaches nobody.
//
// So further looks follow at once, and are quick, since they skip known outsiders.
func killDescendants(spared pidSet) {
	const quickLooks = 50
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		outsiders, found := pidSet{}, 0 // afresh, since ids are used again
		maps.Copy(outsiders, spared)
		for range quickLooks {
			if reapEnded() {
				return
			}
			left := descendants(outsiders)
			// Stopped first, the end of a pipeline cannot take the death of its start for the end of its input.
			send(left, syscall.SIGSTOP, syscall.SIGKILL)
			found += len(left)
		}
		if found == 0 && len(spared) > 0 {
			return
		}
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
