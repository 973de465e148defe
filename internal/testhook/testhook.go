// Package testhook lets managertest reach into a Manager without widening the API.
package testhook

import "context"

// A Manager is a *manager.Manager, which this package cannot import.
type Manager interface {
	Close(context.Context) error
}

// Removed tells m that the key of a name is gone from under an owner. If that
// owner is m's, its hold has ended on return. Package manager sets it.
var Removed func(m Manager, name, owner string)
