// Package hook gives the actorlock command and managertest what they need of package
// manager, without widening its API. That package sets the variables.
package hook

import "context"

// These stand for types of package manager, which this one cannot import.
type (
	// A Hold is a *manager.Hold of one name.
	Hold interface{ Unlock() error }
	// A Manager is a *manager.Manager.
	Manager interface{ Close(context.Context) error }
	// An Option is a manager.Option, whose signature has no exported name.
	Option any
)

var (
	// Undo is Unlock for a hold under which nothing was done: no minimum hold follows.
	Undo func(h Hold) error

	// SlowToStop is for a holder that needs a moment to stop. If its lock is broken, the lock
	// passes on only after the half second that a dead holder gets, and not as soon as the
	// hold has ended.
	SlowToStop Option

	// Removed tells m that the key of a name is gone from under an owner. If that
	// owner is m's, its hold has ended on return.
	Removed func(m Manager, name, owner string)
)
