package manager

import (
	"cmp"
	"context"
	"iter"

	"github.com/actorlock/actorlock/scripts"
)

// An Entry is a lock that [Manager.List] found.
type Entry struct {
	Name string // without Config.Prefix
	Status
}

// List yields the held locks whose names start with prefix, whichever process
// holds them, each once and in no order.
//
//	for lock, err := range m.List(ctx, "order:") {
//		if err != nil {
//			return err
//		}
//		fmt.Println(lock.Name, lock.Owner, lock.Note)
//	}
//
// The prefix is plain text, not a pattern, and "" lists all under Config.Prefix.
// Only actorlock's locks are listed: not Redisson's, and no other data.
//
// List scans the keyspace a little at a time, so it never blocks Redis, but it
// takes time in proportion to all keys there. A lock that is taken or released
// meanwhile may or may not appear. An error is the last thing that it yields.
func (m *Manager) List(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := cmp.Or(within("the length of the prefix", len(prefix), 0, maxNameLength), m.checkReady(ctx)); err != nil {
			yield(Entry{}, failure("list", prefix, err))
			return
		}
		for s, err := range m.store.List(ctx, m.cfg.Prefix+prefix) {
			if err != nil {
				yield(Entry{}, failure("list", prefix, m.explainQueryError(ctx, err)))
				return
			}
			// With no name left, it is the lock of a manager that has a shorter prefix.
			if name := m.nameOf(s.Key); name != "" && !scripts.IsPoolKey(name) && !yield(Entry{name, m.publicStatus(s.Key, s)}, nil) {
				return
			}
		}
	}
}
