package supervisor

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// A Limit says for how long a job may go on running. The answer may change while it runs.
type Limit struct {
	// TimeLeft returns the time from now to the job's deadline. It is zero or less once that has passed.
	TimeLeft func() time.Duration

	// Interval is the longest time between two calls of TimeLeft.
	Interval time.Duration

	// Ended is closed if the job's time is cut short. TimeLeft is then called at once.
	Ended <-chan struct{}
}

// An Outcome is what became of a job.
type Outcome struct {
	// Status is the command's exit status, or exit.Signal plus the signal that ended it.
	Status int

	// Interrupted says that SIGINT went to the whole process group, as it does at Ctrl-C,
	// whatever the job made of that.
	Interrupted bool

	// NeverStarted says that nothing ran. Err then says why.
	NeverStarted bool

	// Err is nil if the command ran to its own end. Otherwise it takes the place of Status.
	Err error
}

// ErrOutOfTime means that the deadline passed, and so the job was stopped or was never started.
var ErrOutOfTime = errors.New("the job's deadline has passed")

// ErrBroken means that a helper died before the job could be started.
var ErrBroken = exit.Error{
	Status: exit.CannotRun,
	Err:    errors.New("the command's keeper was killed during the wait"),
}
