package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// ErrNotOwner means that the lock is free, or belongs to another id.
var ErrNotOwner = errors.New("that id does not have the lock")

// LockFor takes the lock for a client's id, for ttl. No process has to stay alive for it.
// If the lock is taken, the error is a *manager.Error whose Note is the id that has it.
func LockFor(ctx context.Context, m *manager.Manager, name, id string, ttl time.Duration) error {
	if id == "" {
		return errors.New("the id is empty") // it would match any lock that has no note
	}
	hold, err := m.TryLock(ctx, name, manager.WithNote(id))
	if err != nil {
		return err
	}
	_, err = hold.Transfer(ctx, ttl) // nobody resumes it, so the ticket is not needed
	if err != nil {
		_ = hold.Unlock() // a Transfer that was rejected leaves the hold standing
	}
	return err
}

// UnlockFor frees the lock if id has it. Any process may call it.
func UnlockFor(ctx context.Context, m *manager.Manager, name, id string) error {
	status, err := m.Status(ctx, name)
	if err != nil {
		return err
	}
	if id == "" || status.Note != id {
		return ErrNotOwner
	}
	removed, err := m.Revoke(ctx, name, status.Owner) // not ForceUnlock: the lock may have passed on since
	if err == nil && !removed {
		return ErrNotOwner
	}
	return err
}
