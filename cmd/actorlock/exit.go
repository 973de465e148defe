package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/actorlock/actorlock/manager"
)

// The exit statuses keep clear of the small ones that run passes on. They come
// from sysexits.h and the shell.
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitNotAcquired = 75
	exitLost        = 76
	exitCannotRun   = 126
	exitNotFound    = 127
	exitSignal      = 128 // plus the signal's number
)

// withStatus is an error that names its own exit status.
type withStatus struct {
	status int
	error
}

var userInfo = regexp.MustCompile(`(?s)://.*@`)

// mistake is for an error in the command line. It may quote an argument, and that may be a URL with its password.
func mistake(err error) error {
	return withStatus{exitUsage, fmt.Errorf("%s (see actorlock -h)", printable(userInfo.ReplaceAllString(err.Error(), "://...@")))}
}

// killedBy is a signal that we have caught, and are to die of now that all is cleaned up.
type killedBy syscall.Signal

func (s killedBy) Error() string { return syscall.Signal(s).String() }

func exit(status int, err error) {
	if s, ok := errors.AsType[killedBy](err); ok {
		dieOf(syscall.Signal(s))
		status = exitSignal + int(s)
	} else if err != nil {
		complain(err)
		status = statusOf(err)
	}
	os.Exit(status)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[withStatus](err); ok {
		return e.status
	}
	switch {
	case errors.Is(err, manager.ErrLost):
		return exitLost
	case errors.Is(err, manager.ErrNotAcquired):
		return exitNotAcquired
	case errors.Is(err, manager.ErrUnavailable):
		return exitUnavailable
	case errors.Is(err, manager.ErrInvalid):
		return exitUsage
	}
	return exitFailure
}

func complain(err error) {
	const program = "actorlock: " // which the manager's errors already start with
	fmt.Fprintln(os.Stderr, program+printable(strings.TrimPrefix(err.Error(), program)))
}
