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
	// endSignals ask a program to end. The others that we pass on mean whatever it likes.
	endSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

	// FatalSignals are those that we can die of. Go has uses of its own for the others.
	FatalSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}

	// suspendSignals are a terminal's, but some servers are steered by them.
	suspendSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}
)

// PassedOn returns the signals that are meant for the job. An image may name any of them as the one that stops it.
func PassedOn() []os.Signal {
	messages := []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}
	signals := slices.Concat(endSignals, messages, systemSignals())
	// Under a shell these must suspend us. In a session that a container's first process leads, they suspend nobody.
	if session, _ := unix.Getsid(0); session == 1 && IsFirstProcess() {
		signals = append(signals, suspendSignals...)
	}
	return signals
}

// EndsTheWait reports whether s, which we would pass on, ends a program that has no handler for it.
func EndsTheWait(s os.Signal) bool {
	return s != syscall.SIGWINCH && !slices.Contains(suspendSignals, s)
}

// DieOf returns if s cannot be made to end this process.
func DieOf(s syscall.Signal) {
	if slices.Contains(FatalSignals, os.Signal(s)) && !IsFirstProcess() {
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // another thread may be the one to get it
	}
}
