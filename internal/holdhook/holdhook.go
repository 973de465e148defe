// Package holdhook gives the actorlock command what it needs of a hold, without
// widening the API. Package manager sets the variables.
package holdhook

import "time"

// A Hold is a *manager.Hold of one name, which this package cannot import.
type Hold interface {
	Unlock() error
}

var (
	// ValidFor returns how long h stays valid if it is never renewed again, or 0 once it has ended.
	ValidFor func(h Hold) time.Duration

	// Undo is Unlock for a hold under which nothing was done: no minimum hold follows.
	Undo func(h Hold) error

	// SlowToStop is a manager.Option. If the lock is broken, it passes on only after
	// the half second that a dead holder gets, and not as soon as the hold has ended.
	SlowToStop any
)
