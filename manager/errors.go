package manager

import (
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/internal/errs"
)

// Test for these errors with [errors.Is]. Each speaks of the lock and the manager that
// the call was about. If a call fails because its context came from another hold that
// has ended, its error matches only [context.Canceled], and [context.Cause] tells why.
var (
	// ErrNotAcquired means that the wait ended while the lock was held by
	// another, or reserved for an earlier waiter. The message says which, and names
	// the holder, how long it has held, its note and, in this process, its call site.
	ErrNotAcquired = errs.ErrNotAcquired

	// ErrUnavailable means that Redis was out of reach or refused to serve. It
	// wraps the cause, and never comes together with ErrNotAcquired.
	ErrUnavailable = errs.ErrUnavailable

	// ErrLost means that the lease ran out or the key was removed. Someone else
	// may have the lock. From Resume, it means that the ticket is used or has lapsed.
	ErrLost = errs.ErrLost

	// ErrReleased means that Unlock or Transfer has already been called on the hold.
	ErrReleased = errs.ErrReleased

	// ErrClosed means that Close has been called on the manager.
	ErrClosed = errs.ErrClosed

	// ErrQueueFull means that Config.MaxWaiters callers already wait for the name.
	// From Watch, it means that the manager watches as many names as it can.
	ErrQueueFull = errs.ErrQueueFull

	// ErrInvalid means that an argument is bad, or that the name's key in Redis is not a lock.
	ErrInvalid = errs.ErrInvalid
)

// An Error records an error, and the operation and lock that caused it.
type Error struct {
	// Op is the operation that failed, such as "lock" or "unlock".
	Op string

	// Name is the name of the lock. It is empty if the operation has none.
	Name string

	// Err is what went wrong.
	Err error

	// Owner is who had the lock when a wait ended with [ErrNotAcquired], as
	// Status.Owner gives it. It is empty if that is not known, or if the lock was
	// reserved for an earlier waiter.
	Owner string

	// Note is what Owner gave to [WithNote], if anything.
	Note string
}

func (e *Error) Error() string {
	if e.Name == "" {
		return fmt.Sprintf("actorlock: %s: %v", e.Op, e.Err)
	}
	const shown = 100 // bytes of the name
	name := e.Name
	more := ""
	if len(name) > shown {
		name = name[:shown]
		more = "..."
	}
	return fmt.Sprintf("actorlock: %s %q%s: %v", e.Op, name, more, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// failure wraps err in the *Error that a user gets. It returns nil if err is nil.
func failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Op: op, Name: name, Err: err}
	if taken, ok := errors.AsType[*takenError](err); ok && taken.Owner != "" {
		e.Owner = taken.Owner
		e.Note = taken.Note
	}
	return e
}

// wrap is failure for a defer statement.
func wrap(err *error, op, name string) { *err = failure(op, name, *err) }

// worse returns the one of two errors that the caller most needs to see. Either may be nil.
// Over a series of errors it keeps the first ErrLost, or else the first error.
func worse(first, next error) error {
	if first == nil {
		return next
	}
	onlyNextIsLoss := errors.Is(next, ErrLost) && !errors.Is(first, ErrLost)
	if onlyNextIsLoss {
		return next
	}
	return first
}
