package manager

import "github.com/actorlock/actorlock/internal/errs"

// A mode is how much of a lock a hold has. The zero mode is all of it.
type mode struct {
	shared        bool
	weight, limit int32 // 0 for a reader
}

func (m mode) reads() bool { return m.shared && m.weight == 0 }

// covers refuses a nested call that asks for more than m. Such a call would
// wait for its own caller, or for a sibling that waits likewise.
func (m mode) covers(inner mode) error {
	switch {
	case !m.shared:
	case !inner.shared:
		return errs.Invalidf("an exclusive call inside a shared or limited hold of the same name")
	case inner.weight > m.weight:
		return errs.Invalidf("a weight of %d inside a hold of the same name that has %d permits", inner.weight, m.weight)
	}
	return nil
}
