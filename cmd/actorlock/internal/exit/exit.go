// Package exit has the two ways in which actorlock and its helper processes tell the user of a
// failure: an exit status, and a line on standard error.
package exit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// These are the exit statuses. But for Failure, those that "actorlock run" can give keep clear of
// the small ones, which it passes on from its command. They come from sysexits.h and the shell.
const (
	Failure     = 1   // break removed nothing, or an error has no status of its own
	Usage       = 64  // a flag, file, URL or name is bad
	Unavailable = 69  // Redis is away, or will not serve
	NotAcquired = 75  // the lock was not acquired
	Lost        = 76  // the lock was lost while the job ran, or was about to be
	CannotRun   = 126 // the command or a helper cannot be run
	NotFound    = 127 // the command or its interpreter was not found
	Signal      = 128 // the number of a signal is added to this
)

// An Error is an error that names its own exit status.
type Error struct {
	Status int
	Err    error // gives the message; never nil
}

func (e Error) Error() string { return e.Err.Error() }

// StartFailure gives an error from starting a command the status that a shell would.
// An error that names its own status keeps that.
func StartFailure(err error) Error {
	if named, ok := errors.AsType[Error](err); ok {
		return named
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Error{Status: NotFound, Err: err}
	}
	return Error{Status: CannotRun, Err: err}
}

// Complain prints an error on standard error, as one line that starts with the program's name.
func Complain(err error) {
	const program = "actorlock: " // which the manager's errors already start with
	message := strings.TrimPrefix(err.Error(), program)
	fmt.Fprintln(os.Stderr, program+Printable(message))
}

// Printable escapes the control and invisible characters in a message, in case the package that wrote it has not.
func Printable(message string) string {
	var text strings.Builder
	for _, r := range message {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}
