//go:build unix

package supervisor

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// endSignals ask a program to end. The others that we forward are messages, which mean
	// whatever the program likes.
	endSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

	// fatalSignals are those that we can die of. Go has uses of its own for the others.
	fatalSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}

	// suspendSignals are those by which a terminal suspends a program. Some servers are steered by them.
	suspendSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}
)

// forwardedSignals returns the signals that are meant for the job. A container's image may name
// any of them as the one that stops it.
func forwardedSignals() []os.Signal {
	messages := []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}
	signals := slices.Concat(endSignals, messages, systemSignals())

	// Under a shell, the suspend signals must suspend us. In a session that a container's first
	// process leads they suspend nobody, so there they are free to be forwarded.
	session, _ := unix.Getsid(0)
	if session == 1 && isFirstProcess() {
		signals = append(signals, suspendSignals...)
	}
	return signals
}

// EndsByDefault reports whether s, which came from CatchSignals, ends a program that has no handler for it.
func EndsByDefault(s os.Signal) bool {
	return s != syscall.SIGWINCH && !slices.Contains(suspendSignals, s)
}

// DieOf ends this process by the signal s. It returns if s cannot be made to do that.
func DieOf(s syscall.Signal) {
	if !slices.Contains(fatalSignals, os.Signal(s)) || isFirstProcess() {
		return
	}
	signal.Reset(s)
	_ = syscall.Kill(os.Getpid(), s)
	time.Sleep(time.Second) // another thread may be the one to get the signal
}
