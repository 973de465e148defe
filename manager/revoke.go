package manager

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// maxRemovalPause is the longest between two looks at a holder that has been told to let go.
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
	if owner = strings.TrimSpace(owner); owner == "" {
		return false, errs.Invalidf("the owner is empty; ForceUnlock removes a lock whoever holds it")
	}
	if err := within("the length of the owner", len(owner), 1, maxNameLength); err != nil {
		return false, err
	}
	return m.remove(ctx, name, owner)
}

// remove takes "" for whoever holds the lock. Even then it names an owner to Redis,
// so that a late or repeated command cannot break the next holder's lock.
func (m *Manager) remove(ctx context.Context, name, owner string) (found bool, err error) {
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
		return false, err
	}
	key, all := m.cfg.Prefix+name, owner == ""
	if all {
		seen, err := m.readStatus(ctx, key, m.cfg.Timeout)
		if owner = seen.Owner; owner == "" {
			return false, err
		}
	}
	for pause := time.Millisecond; ; pause = min(2*pause, maxRemovalPause) {
		r, err := query(ctx, m, func(ctx context.Context) (store.Removal, error) { return m.store.Remove(ctx, key, owner, all) })
		if err != nil {
			return false, err
		}
		for _, field := range r.Fields {
			m.removed(name, field)
		}
		if found = found || r.Found; !r.Unfinished {
			return found, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// removed ends the holds behind a field that is gone from Redis, if it is this manager's.
func (m *Manager) removed(name, field string) {
	if process, serial, _ := store.ParseOwner(field); process == m.process {
		m.actors.Removed(m.cfg.Prefix+name, serial)
	}
}
