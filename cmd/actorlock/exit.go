package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/cmd/actorlock/internal/supervisor"
	"github.com/actorlock/actorlock/manager"
)

// userInfo matches the part of a URL that may have a password.
var userInfo = regexp.MustCompile(`(?s)://.*@`)

// usageError is for a mistake in the command line. err may quote an argument, and that may be a
// URL with its password, which is therefore left out.
func usageError(err error) error {
	message := userInfo.ReplaceAllString(err.Error(), "://...@")
	return exit.Error{Status: exit.Usage, Err: fmt.Errorf("%s (see actorlock -h)", exit.Printable(message))}
}

// killedBy is a signal that we have caught. It is returned as an error, so that we die of it
// only once all is cleaned up.
type killedBy syscall.Signal

func (s killedBy) Error() string { return syscall.Signal(s).String() }

// finish ends the process, with the status if err is nil, and otherwise as err implies.
func finish(status int, err error) {
	if s, ok := errors.AsType[killedBy](err); ok {
		supervisor.DieOf(syscall.Signal(s))
		status = exit.Signal + int(s)
	} else if err != nil {
		exit.Complain(err)
		status = statusOf(err)
	}
	os.Exit(status)
}

// statusOf returns the exit status for an error.
func statusOf(err error) int {
	if e, ok := errors.AsType[exit.Error](err); ok {
		return e.Status
	}
	switch {
	case errors.Is(err, manager.ErrLost):
		return exit.Lost
	case errors.Is(err, manager.ErrNotAcquired):
		return exit.NotAcquired
	case errors.Is(err, manager.ErrUnavailable):
		return exit.Unavailable
	case errors.Is(err, manager.ErrInvalid):
		return exit.Usage
	}
	return exit.Failure
}
