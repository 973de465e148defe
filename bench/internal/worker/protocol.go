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
//
// A Go worker serves one job, and leaves what it still holds for the driver to remove. The Java
// worker speaks the first dialogue, again and again until its input ends.
package worker

import (
	"encoding/json"
	"io"
	"time"

	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A Job is one process's part in a trial.
type Job struct {
	workload.Spec
	URL     string // of the first server, which is all that the Java worker reads
	URLs    []string
	Detours map[string]string // see [locks.Settings]
	NoLoop  bool              // see [locks.Settings]
	Library string
	Prefix  string // of every name
	Process int    // from 0
	Witness string // the path of its file
	Profile string // where to write a CPU profile of the window, if anywhere

	// Awaited is this process's part of the parked names, which the driver holds throughout.
	Awaited []string
}

// Settings returns what the job's library needs to connect.
func (j Job) Settings() locks.Settings {
	return locks.Settings{
		On: j.On, URLs: j.URLs, Detours: j.Detours, SlowLink: j.Delay > 0,
		NoLoop: j.NoLoop, Lease: j.Lease, Limit: j.Limit, Replicas: j.Replicas,
	}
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
	Missed       int64            // calls whose deadline passed in the window
	Waits        histogram.Counts // with those that a deadline or the window's end cut off
	WriterWaits  histogram.Counts // those of Waits that were not to read, if any were
	Times        histogram.Counts // a wait and the Unlock after it; only if the workload is timed
	Lateness     histogram.Counts // from when a call fell due until it began
	Handovers    histogram.Counts // from another process's release to the grant of a call that was waiting for it
	Stayed       int64            // acquisitions of a name that this process had last; only if the workload hands over
	Inside       time.Duration    // how much of the window was spent holding, summed over the holders
	CPU          time.Duration
	Messages     int64
	Calls        int64 // to Redis; only if the workload has a deadline
	Overlaps     int64
	Errors       int64
	FirstError   string
}

// Kept is what it cost to keep locks.
type Kept struct {
	Rest, Peak Footprint // beyond that of the process without them
	Lost       int       // by the library's own account
	Failed     int       // calls of the burst that returned an error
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
