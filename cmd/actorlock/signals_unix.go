//go:build unix

package main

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

	// fatalSignals are those that we can die of. Go has uses of its own for the others.
	fatalSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}

	// suspendSignals are a terminal's, but some servers are steered by them.
	suspendSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}
)

// passedOn returns the signals that are meant for the job. An image may name any of them as the one that stops it.
func passedOn() []os.Signal {
	messages := []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}
	signals := slices.Concat(endSignals, messages, systemSignals())
	// Under a shell these must suspend us. In a session that a container's first process leads, they suspend nobody.
	if session, _ := unix.Getsid(0); session == 1 && isFirstProcess() {
		signals = append(signals, suspendSignals...)
	}
	return signals
}

// endsTheWait reports whether s, which we would pass on, ends a program that has no handler for it.
func endsTheWait(s os.Signal) bool {
	return s != syscall.SIGWINCH && !slices.Contains(suspendSignals, s)
}

// dieOf returns if s cannot be made to end this process.
func dieOf(s syscall.Signal) {
	if slices.Contains(fatalSignals, os.Signal(s)) && !isFirstProcess() {
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // another thread may be the one to get it
	}
}
