// Package exit has the exit statuses and the error messages of the command.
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

// The exit statuses keep clear of the small ones that run passes on. They come
// from sysexits.h and the shell.
const (
	Failure     = 1
	Usage       = 64
	Unavailable = 69
	NotAcquired = 75
	Lost        = 76
	CannotRun   = 126
	NotFound    = 127
	Signal      = 128 // plus the signal's number
)

// Error is an error that names its own exit status.
type Error struct {
	Status int
	Err    error
}

func (e Error) Error() string { return e.Err.Error() }

func StartFailure(err error) Error {
	if e, named := errors.AsType[Error](err); named {
		return e
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Error{Status: NotFound, Err: err}
	}
	return Error{Status: CannotRun, Err: err}
}

func Complain(err error) {
	const program = "actorlock: " // which the manager's errors already start with
	fmt.Fprintln(os.Stderr, program+Printable(strings.TrimPrefix(err.Error(), program)))
}

// Printable escapes, in a message, what the package that wrote it has not.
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
