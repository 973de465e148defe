//go:build unix

package supervisor

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A process is a row of the system's process table.
type process struct{ pid, parent int }

// A pidSet is a set of process ids.
type pidSet map[int]bool

func pidsOf(processes []process) pidSet {
	pids := pidSet{}
	for _, p := range processes {
		pids[p.pid] = true
	}
	return pids
}

var refused sync.Once

// send gives all of them one signal before any gets the next.
func send(to []process, signals ...syscall.Signal) {
	for _, s := range signals {
		for _, p := range to {
			if err := syscall.Kill(p.pid, s); errors.Is(err, syscall.EPERM) {
				refused.Do(func() { exit.Complain(fmt.Errorf("cannot signal process %d of the command: %w", p.pid, err)) })
			}
		}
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

func inOurGroup(pid int) bool {
	ours, _ := syscall.Getpgid(0) // it fails only for a process that has gone
	theirs, err := syscall.Getpgid(pid)
	return err == nil && theirs == ours
}
