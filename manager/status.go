package manager

import (
	"cmp"
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// Status is the state of a lock at one moment. It is the zero Status for a lock
// that is free, with nobody waiting.
type Status struct {
	Locked bool

	// Owner is the holder's mark in Redis, which [Manager.Revoke] takes. One of
	// ours starts with the holder's Stats.Process, which shows its host and process
	// id. For a shared lock it is the process that has been there longest. For a
	// string, which may be anyone's data, it is a digest of the value.
	Owner string

	// Since is when Redis granted the lock, by the holder's clock. It is zero for
	// another kind of client, for what is left of a minimum hold, and for a lock
	// that waits to be resumed.
	Since time.Time

	// TTL is how long the lock lasts unless it is renewed.
	TTL time.Duration

	// LocalWaiters counts the callers that wait in this manager.
	LocalWaiters int

	// WaitingProcesses counts the managers that queue in Redis, this one included.
	// Callers that wait inside the holder's own process are not seen from any other.
	WaitingProcesses int

	// Note is what Owner gave to [WithNote].
	Note string

	// Sharers counts the processes that have shared or limited holds, and Permits
	// is the sum of their weights. Both are 0 for an exclusive lock.
	Sharers, Permits int
}

// Status asks Redis, once, for the state of a lock.
func (m *Manager) Status(ctx context.Context, name string) (_ Status, err error) {
	defer wrap(&err, "status", name)
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
		return Status{}, err
	}
	key := m.cfg.Prefix + name
	s, err := m.readStatus(ctx, key, m.cfg.Timeout)
	if err != nil {
		return Status{}, err
	}
	return m.publicStatus(key, s), nil
}

// readStatus asks Redis for the status of one key, and waits no longer than limit.
func (m *Manager) readStatus(ctx context.Context, key string, limit time.Duration) (store.Status, error) {
	all, err := queryWithin(ctx, m, limit, func(ctx context.Context) ([]store.Status, error) {
		return m.store.Statuses(ctx, []string{key}, store.Operating)
	})
	if err != nil {
		return store.Status{}, err
	}
	return all[0], nil
}

// publicStatus converts what Redis said of key, and adds the callers that wait in this manager.
func (m *Manager) publicStatus(key string, s store.Status) Status {
	return Status{
		Locked:           s.Owner != "",
		Owner:            s.Owner,
		Since:            store.Granted(s.Owner),
		TTL:              s.TTL,
		LocalWaiters:     m.actors.Waiters(key),
		WaitingProcesses: s.Waiting,
		Note:             s.Note,
		Sharers:          s.Sharers,
		Permits:          s.Permits,
	}
}
