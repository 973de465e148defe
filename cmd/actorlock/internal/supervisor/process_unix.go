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
type process struct {
	pid    int
	parent int // the parent's id; 0 if there is none, or if it was not looked up
}

// A pidSet is a set of process ids.
type pidSet map[int]bool

func pidsOf(processes []process) pidSet {
	pids := pidSet{}
	for _, p := range processes {
		pids[p.pid] = true
	}
	return pids
}

// inOurGroup reports whether the process is in the same process group as this one.
func inOurGroup(pid int) bool {
	ours, _ := syscall.Getpgid(0) // it fails only for a process that has gone
	theirs, err := syscall.Getpgid(pid)
	return err == nil && theirs == ours
}

// deniedOnce has us complain only of the first process that we may not signal.
var deniedOnce sync.Once

// signalAll sends a signal to each of the processes.
func signalAll(processes []process, s syscall.Signal) {
	for _, p := range processes {
		err := syscall.Kill(p.pid, s)
		if errors.Is(err, syscall.EPERM) {
			deniedOnce.Do(func() {
				exit.Complain(fmt.Errorf("cannot signal process %d of the command: %w", p.pid, err))
			})
		}
	}
}

// anyChild has Wait4 take whichever child ends first.
const anyChild = -1

// reapEnded reaps the children that have ended, and reports whether no child is left. It does not wait.
func reapEnded() (childless bool) {
	for {
		pid, err := syscall.Wait4(anyChild, nil, syscall.WNOHANG, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
	}
}

// reapUntil reaps children until that one has ended, and returns its status. It also returns if no child is left.
func reapUntil(childPID int) (status syscall.WaitStatus) {
	for {
		pid, err := syscall.Wait4(anyChild, &status, 0, nil)
		if pid == childPID || errors.Is(err, syscall.ECHILD) {
			return status
		}
	}
}

// reapAll reaps children until none is left.
func reapAll() {
	const nobody = 0 // no child has this id
	reapUntil(nobody)
}
