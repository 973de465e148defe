package manager

import (
	"context"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/testhook"
)

// ForceUnlock removes the lock whoever holds it, and from all who share it, and
// reports whether it did. It reports false if the lock was free, or changed hands
// during the call. To break only the holder that you have looked at, use
// [Manager.Revoke].
//
// A hold in this manager has ended, with [ErrLost], when ForceUnlock returns. One
// in another process is sent a notice, and ends within a few round trips. If the
// notice is lost, that holder goes on working until its next renewal or Unlock,
// alongside the next holder.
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
// Of a shared lock it removes all holds of the owner's process, and leaves the
// other processes alone. White space around owner is ignored, and an empty owner
// is [ErrInvalid].
func (m *Manager) Revoke(ctx context.Context, name, owner string) (_ bool, err error) {
	defer wrap(&err, "revoke", name)
	if owner = strings.TrimSpace(owner); owner == "" {
		return false, errs.Invalidf("the owner is empty; ForceUnlock removes a lock whoever holds it")
	}
	if err := within("the length of the owner", len(owner), 1, maxName); err != nil {
		return false, err
	}
	return m.remove(ctx, name, owner)
}

func (m *Manager) remove(ctx context.Context, name, owner string) (bool, error) {
	if err := checkName(name); err != nil {
		return false, err
	}
	fields, err := ask(ctx, m, func(ctx context.Context) ([]string, error) { return m.store.Remove(ctx, m.cfg.Prefix+name, owner) })
	for _, field := range fields {
		m.removed(name, field)
	}
	return len(fields) > 0, err
}

// removed ends the holds behind a field that is gone from Redis, if it is this manager's.
func (m *Manager) removed(name, field string) {
	if process, serial, _ := store.ParseOwner(field); process == m.process {
		m.actors.Removed(m.cfg.Prefix+name, serial)
	}
}

func init() {
	testhook.Removed = func(m testhook.Manager, name, field string) { m.(*Manager).removed(name, field) }
}
