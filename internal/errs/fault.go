package errs

import (
	"errors"
	"time"
)

// A Fault is the error of a request that got no answer from the lock's script. It matches
// ErrUnavailable. It alone says whether the request may have run: unless Unsent is set, the request
// has run, or may yet, and must be undone.
type Fault struct {
	// Err is the cause. It is never nil.
	Err error
	// Lasting says that trying again will not help.
	Lasting bool
	// Unsent says that the request changed nothing. It never left this process, or Redis is known
	// to have answered every copy with an error reply, and not run it.
	Unsent bool

	// HeldBack is positive if nothing has failed: the request was kept from a server that is
	// not ready for it, and is to be made again after so long.
	HeldBack time.Duration
	// Deposed says that the server is no longer taken for the primary, so that its holds are lost.
	Deposed bool
}

func (f *Fault) Error() string   { return ErrUnavailable.Error() + ": " + f.Err.Error() }
func (f *Fault) Unwrap() []error { return []error{ErrUnavailable, f.Err} }

// Lasting reports whether a store's error would only come again. Any that is not a Fault would.
func Lasting(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return !ok || fault.Lasting
}

// Unsent reports whether a store's error is known to have changed nothing.
func Unsent(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Unsent
}

// HeldBack returns after how long to make a request again that was only held back, or else 0.
func HeldBack(err error) time.Duration {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.HeldBack
	}
	return 0
}

// Deposed reports whether a store's error means that the holds on its server are lost.
func Deposed(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Deposed
}

// WithUnsent returns a store's error with Unsent set as given. It changes a copy, and
// returns an error that is not a Fault as it is.
func WithUnsent(err error, unsent bool) error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		changed := *fault
		changed.Unsent = unsent
		return &changed
	}
	return err
}
