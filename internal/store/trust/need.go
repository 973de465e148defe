package trust

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A Need is what a call is for, which decides whether it may be held back.
type Need uint8

const (
	// Lock is a request for a new lock, or for more permits. If that may be sent, anything may.
	Lock Need = iota
	// Ping fails where Lock would, but does not wait for a [Pause] to end.
	Ping
	// Read is any other call of an operator, or a read of held keys.
	Read
	// Release is a release or a transfer.
	Release
	// Renewal is a renewal that can wait a moment.
	Renewal
	// UrgentRenewal is a renewal whose hold would be lost if it waited, or a check that
	// [Primary.Reach] has called for.
	UrgentRenewal
	// Needs is how many needs there are.
	Needs
)

// lookAgain is how soon a call is offered again, if it is not known how long it must wait.
const lookAgain = 50 * time.Millisecond

// holdBack returns the error of a call that is not sent now, and should be offered again after wait.
func holdBack(wait time.Duration, why string) error {
	return &errs.Fault{Err: errors.New(why), Unsent: true, HeldBack: wait}
}
