// Package worker is the process that contends for locks, and the protocol that commands it.
//
// Each message is a line of JSON on the worker's standard input or output:
//
//	driver            worker
//	Job          →
//	             ←    Signal    it has connected
//	Signal       →              start contending
//	Window       →              what to measure
//	Signal       →              stop
//	             ←    Result
//
// A job that keeps locks is shorter:
//
//	Job          →
//	             ←    Kept      they are still held
//	Signal       →              release them
//	             ←    Result    an empty one
//
// A worker then waits for another job, and exits when its input ends. The Java worker speaks the
// first of these dialogues.
package worker

import (
	"encoding/json"
	"io"
	"time"

	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/locks"
)

// A Job is one process's part in a trial.
type Job struct {
	locks.Settings
	Library string
	Prefix  string // of every name
	Process int    // from 0
	Witness string // the path of its file
	Profile string // where to write a CPU profile of the window, if anywhere

	Goroutines int
	Names      int           // each acquisition picks one at random; 0 means a new name each time
	Hold       time.Duration // spent spinning, unless FanOut

	// FanOut makes the hold a sleep, adds a pause after each release, and counts messages.
	FanOut bool
	// Parked are names that the driver holds throughout. One more goroutine waits for each.
	Parked []string

	// Keep is how many locks to take and keep for longer than their lease, in place of contending.
	Keep int
}

// A Signal says that the next step may begin.
type Signal struct{}

// A Window is the part of a trial that is measured, in Unix nanoseconds.
type Window struct {
	Start, End int64
}

// A Result is what one process saw. Overlaps and errors count from before the window, too.
type Result struct {
	Acquisitions int64
	Waits        histogram.Counts // with those that the window's end cut off
	Handovers    histogram.Counts // from a release to that name's next grant
	CPU          time.Duration
	Messages     int64
	Overlaps     int64
	Errors       int64
	FirstError   string
}

// Kept is what it cost to keep locks.
type Kept struct {
	Bytes      int64 // of live heap and stacks
	Goroutines int
	Lost       int // by the library's own account
}

// A Conn is one end of the dialogue.
type Conn struct {
	*json.Decoder
	*json.Encoder
}

// NewConn returns a Conn that reads from r and writes to w.
func NewConn(r io.Reader, w io.Writer) Conn {
	return Conn{json.NewDecoder(r), json.NewEncoder(w)}
}
