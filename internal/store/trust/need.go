package trust

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A Need is what a call is for, which decides whether it may be held back.
type Need uint8

// The needs.
const (
	Lock          Need = iota // a new lock, or more permits. If that may be sent, anything may.
	Ping                      // it fails where Lock would, but sits out no pause
	Read                      // any other call of an operator, and a read of held keys
	Release                   // or a transfer
	Renewal                   // that can wait a moment
	UrgentRenewal             // whose hold would be lost otherwise, or a check that Primary.Reach has called for
	Needs                     // how many there are
)

// lookAgain is how soon a call is offered again, if it is not known how long it must wait.
const lookAgain = 50 * time.Millisecond

// holdBack returns the error of a call that is not sent now, and should be offered again after wait.
func holdBack(wait time.Duration, why string) error {
	return &errs.Fault{Err: errors.New(why), Unsent: true, HeldBack: wait}
}
