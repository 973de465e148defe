package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/actorlock/actorlock/manager"
)

// breakLock is the verb "break". It is an error if nothing is removed.
func breakLock(ctx context.Context, m *manager.Manager, r *request) error {
	seen, err := m.Status(ctx, r.name)
	if err != nil {
		return err
	}
	if !seen.Locked {
		return fmt.Errorf("break %q: nothing was removed: the lock is free", r.name)
	}

	var removed bool
	target := seen // what we know of the holder that is to be removed
	if r.force {
		removed, err = m.ForceUnlock(ctx, r.name)
	} else {
		owner := strings.TrimSpace(r.owner)
		target = shareOf(owner, seen)
		removed, err = m.Revoke(ctx, r.name, owner)
	}
	switch {
	case err != nil:
		return err
	case !removed && target.Owner == seen.Owner:
		return fmt.Errorf("break %q: nothing was removed: its holder has just let go", r.name)
	case !removed:
		return fmt.Errorf("break %q: nothing was removed: the owner is now %s", r.name, describeHolder(seen))
	case r.json:
		return printJSON(recordOf(manager.Entry{Name: r.name, Status: target}), indented)
	}
	_, err = fmt.Printf("Took %q from %s.\n", r.name, describeHolder(target))
	return err
}

// shareOf returns what s tells of one owner. That is little unless it is s.Owner, since the
// status of a shared lock describes only its oldest sharer.
func shareOf(owner string, s manager.Status) manager.Status {
	switch {
	case owner != s.Owner:
		return manager.Status{Locked: true, Owner: owner, Sharers: min(s.Sharers, 1)}
	case s.Sharers > 1:
		s.Sharers = 1
		s.Permits = 0 // s has only the sum of all sharers' permits
	}
	return s
}
