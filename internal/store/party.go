package store

import (
	"cmp"
	"time"
)

// A Party is one who has a lock, or a process that waits for it.
type Party struct {
	// Owner names a holder's stake, or else the waiting process.
	Owner string
	// Holds is true for a holder, and false for a waiter.
	Holds bool
	// Permits is how many a holder's share has.
	Permits int
	// Note is the text that a holder stored, or "".
	Note string
	// Since is what Granted returns for a holder. For a waiter it is when the process joined the
	// queue, by the server's clock.
	Since time.Time
}

// Granted returns when an owner got its lock, by its own clock. That is the zero
// time for a stand-in, for a lock that is being broken, and for another client's owner.
func Granted(owner string) time.Time {
	if _, serial, ok := ParseOwner(owner); ok {
		return time.UnixMicro(serial)
	}
	return time.Time{}
}

// Compare puts holders before waiters, and each in order of arrival.
func (p Party) Compare(other Party) int {
	switch {
	case p.Holds == other.Holds:
		return cmp.Or(p.Since.Compare(other.Since), cmp.Compare(p.Owner, other.Owner))
	case p.Holds:
		return -1
	}
	return 1
}
