//go:build unix

package supervisor

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/actorlock/actorlock/internal/clock"
)

// An order has the relay start the command, unless the deadline has passed.
type order struct {
	Command, Environment []string
	Deadline             time.Duration
}

// A report says how the command ended, or why it did not start.
type report struct {
	Status      int
	Interrupted bool // SIGINT went to the whole group
	Failure     string
}

// uptime reads a clock that all processes share. A deadline is sent as a time on
// it, since a time from now would be wrong if we were frozen just before sending it.
// On Linux and macOS it goes on while the machine is suspended, as the lease does.
func uptime() time.Duration {
	if clock.Uptime != nil {
		return clock.Uptime()
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}

// receive yields what read reads from a pipe, and is closed when the pipe is.
func receive[T byte | time.Duration | syscall.Signal](read func(*T) error) <-chan T {
	values := make(chan T)
	go func() {
		defer close(values)
		for value := new(T); read(value) == nil; {
			values <- *value
		}
	}()
	return values
}
