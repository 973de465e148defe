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

var userInfo = regexp.MustCompile(`(?s)://.*@`)

// mistake is for an error in the command line. It may quote an argument, and that may be a URL with its password.
func mistake(err error) error {
	return exit.Error{Status: exit.Usage, Err: fmt.Errorf("%s (see actorlock -h)", exit.Printable(userInfo.ReplaceAllString(err.Error(), "://...@")))}
}

// killedBy is a signal that we have caught, and are to die of now that all is cleaned up.
type killedBy syscall.Signal

func (s killedBy) Error() string { return syscall.Signal(s).String() }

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
