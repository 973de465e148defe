//go:build unix

package supervisor

import (
	"encoding/binary"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/actorlock/actorlock/internal/clock"
)

// An order has the relay start the command.
type order struct {
	Command     []string      // the program and its arguments
	Environment []string      // the command's whole environment
	Deadline    time.Duration // on uptime; once it has passed, the relay starts nothing
}

// A report is the relay's word on how the command ended, or on why it did not start.
type report struct {
	Status       int    // as in Outcome; with StartFailure, the status for that error
	Interrupted  bool   // as in Outcome
	TooLate      bool   // the order's deadline had passed, so nothing was started
	StartFailure string // the error from starting the command; empty if there was none
}

// uptime reads a clock that all processes share. A deadline is sent as a time on it, since a
// time from now would be wrong if we were frozen just before sending it. On Linux and macOS,
// this clock goes on while the machine is suspended, as time does for everyone else.
func uptime() time.Duration {
	if clock.Uptime != nil {
		return clock.Uptime()
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}

// receive returns a channel of the values that read takes from a pipe, so that a select can
// wait for them. The channel is closed when the pipe is.
func receive[T byte | time.Duration | syscall.Signal](read func(*T) error) <-chan T {
	values := make(chan T)
	go func() {
		defer close(values)
		for {
			var value T
			if err := read(&value); err != nil {
				return
			}
			values <- value
		}
	}()
	return values
}

// receiveBinary is receive for a pipe of big-endian numbers.
func receiveBinary[T byte | time.Duration](pipe *os.File) <-chan T {
	return receive(func(value *T) error { return binary.Read(pipe, binary.BigEndian, value) })
}
