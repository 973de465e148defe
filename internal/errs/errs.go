// Package errs declares the errors that every layer shares. Package manager
// exports and documents them.
//
// errs.go has the errors that users see, fault.go a store's failure to get an answer, and
// ending.go why a hold has ended.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of failure that a caller can tell apart.
var (
	ErrNotAcquired = errors.New("lock is taken")
	ErrUnavailable = errors.New("redis is unavailable")
	ErrLost        = errors.New("lock was lost")
	ErrReleased    = errors.New("lock was already released")
	ErrClosed      = errors.New("manager is closed")
	ErrQueueFull   = errors.New("too many waiters")
	ErrInvalid     = errors.New("invalid")
)

// Invalidf returns an ErrInvalid that says what is wrong.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
