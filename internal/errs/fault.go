package errs

import "errors"

// A Fault is a request that got no answer from the lock. It alone says whether the
// request may have run: unless Unsent, it has, or may yet, and must be undone.
type Fault struct {
	Err     error
	Lasting bool // trying again will not help
	Unsent  bool // it never left this process, or Redis is known to have refused every copy
}

func (f *Fault) Error() string   { return ErrUnavailable.Error() + ": " + f.Err.Error() }
func (f *Fault) Unwrap() []error { return []error{ErrUnavailable, f.Err} }

// Lasting reports whether a store's error would only come again.
func Lasting(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return !ok || fault.Lasting
}

// Unsent reports whether a store's error is known to have changed nothing.
func Unsent(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Unsent
}

// WithUnsent returns a store's error with Unsent set as given.
func WithUnsent(err error, unsent bool) error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return &Fault{Err: fault.Err, Lasting: fault.Lasting, Unsent: unsent}
	}
	return err
}
