package manager

import "github.com/actorlock/actorlock/internal/errs"

// A mode is how much of a lock a hold has. There are three kinds:
//
//	exclusive  the zero mode
//	a reader   shared, with no weight and no limit
//	limited    shared, with a weight and a limit
type mode struct {
	// shared says that the hold may overlap others. WithShared and WithLimit both set it.
	shared bool
	// weight is how many permits a limited hold takes. It is from 1 to limit.
	weight int32
	// limit is how many permits may be in use, with its own, when a limited hold is admitted.
	limit int32
}

// reads reports whether m is a reader's.
func (m mode) reads() bool { return m.shared && m.weight == 0 }

// covers returns nil if a call with the inner mode may re-enter a hold with mode m.
//
// A call that asks for more than m has is an error. It could only wait for the hold of its own
// caller to end, or for a sibling that waits in the same way, and that is a deadlock.
func (m mode) covers(inner mode) error {
	if !m.shared {
		return nil // an exclusive hold has all of the lock
	}
	if !inner.shared {
		return errs.Invalidf("an exclusive call inside a shared or limited hold of the same name")
	}
	if inner.weight > m.weight {
		return errs.Invalidf("a weight of %d inside a hold of the same name that has %d permits", inner.weight, m.weight)
	}
	return nil
}
