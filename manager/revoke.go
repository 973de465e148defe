package manager

import (
	"context"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// maxRemovalPause is the longest pause between two checks on a holder that has been told to let go.
const maxRemovalPause = 50 * time.Millisecond

// ForceUnlock breaks the lock whoever holds it, and for all who share it, and
// reports whether it did. It reports false if the lock was free, or changed hands
// during the call. To break only the holder that you have looked at, use
// [Manager.Revoke].
//
// The holder is told first: its hold ends with [ErrLost], and only then does the
// lock pass on. After true the lock is free or has passed on. That takes a few
// round trips, or half a second if the holder is dead or cannot hear. One that is
// alive and did not hear works on beside the next, until its next call to Redis.
//
// A key that is neither actorlock's lock nor Redisson's may be data, so it is
// [ErrInvalid]. For another library's lock, use Revoke.
func (m *Manager) ForceUnlock(ctx context.Context, name string) (_ bool, err error) {
	defer wrap(&err, "force unlock", name)
	return m.remove(ctx, name, "")
}

// Revoke is [Manager.ForceUnlock] for one owner, as [Status] gives it, and only if
// that owner still holds the lock. So it never breaks the healthy successor of a
// holder that was stuck.
//
//	s, err := m.Status(ctx, "report")
//	...
//	removed, err := m.Revoke(ctx, "report", s.Owner)
//
// It takes the owner of any key that expires, such as redsync's string, and deletes
// that key. Of a shared lock it removes all holds of the owner's process, and leaves
// the other processes alone. White space around owner is ignored, and an empty owner
// is [ErrInvalid].
func (m *Manager) Revoke(ctx context.Context, name, owner string) (_ bool, err error) {
	defer wrap(&err, "revoke", name)
	owner = strings.TrimSpace(owner)
	if owner == "" {
		return false, errs.Invalidf("the owner is empty; ForceUnlock removes a lock whoever holds it")
	}
	if err := within("the length of the owner", len(owner), 1, maxNameLength); err != nil {
		return false, err
	}
	return m.remove(ctx, name, owner)
}

// remove breaks owner's lock on name, and reports whether owner had it. An empty owner stands for
// whoever holds the lock, and all who share it.
//
// Even then it first reads who that is, and names that owner to Redis. Otherwise:
//
//  1. A command to break the lock is sent, and is slow, or is sent twice.
//  2. The holder unlocks, and the next one takes the lock.
//  3. The command lands, and breaks the lock of a healthy holder.
func (m *Manager) remove(ctx context.Context, name, owner string) (found bool, err error) {
	if err := m.checkCallAndName(ctx, name); err != nil {
		return false, err
	}
	all := owner == ""
	if all {
		seen, err := m.readStatus(ctx, m.cfg.Prefix+name, m.cfg.Timeout)
		if seen.Owner == "" { // the lock is free, or the read has failed
			return false, err
		}
		owner = seen.Owner
	}
	return m.removeUntilGone(ctx, name, owner, all)
}

// removeUntilGone asks Redis to break owner's lock, and asks again until the broken holder has let
// go or its key has expired. With all, it also breaks the holds of those who share the lock.
func (m *Manager) removeUntilGone(ctx context.Context, name, owner string, all bool) (found bool, err error) {
	key := m.cfg.Prefix + name
	pause := time.Millisecond
	for {
		removal, err := query(ctx, m, func(ctx context.Context) (store.Removal, error) {
			return m.store.Remove(ctx, key, owner, all)
		})
		if err != nil {
			return false, err
		}
		for _, field := range removal.Fields {
			m.removed(name, field)
		}
		found = found || removal.Found
		if !removal.Unfinished {
			return found, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done(): // the next query returns the error
		}
		pause = min(2*pause, maxRemovalPause)
	}
}

// removed is told that a field of a lock's hash is gone from Redis. If the field is this manager's,
// the holds behind it have ended when removed returns.
func (m *Manager) removed(name, field string) {
	process, serial, _ := store.ParseOwner(field)
	if process == m.process {
		m.actors.Removed(m.cfg.Prefix+name, serial)
	}
}
