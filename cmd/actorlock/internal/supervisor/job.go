// Package supervisor runs a job.
package supervisor

import (
	"errors"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
)

// An Outcome is what became of a job.
type Outcome struct {
	Status      int
	Interrupted bool  // by Ctrl-C, whatever the job made of that
	Unstarted   bool  // nothing ran
	Err         error // in place of a status
}

var ErrBroken = exit.Error{Status: exit.CannotRun, Err: errors.New("the command's keeper was killed during the wait")}
