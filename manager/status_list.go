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
		prefixErr := within("the length of the prefix", len(prefix), 0, maxNameLength)
		if err := cmp.Or(prefixErr, m.checkReady(ctx)); err != nil {
			yield(Entry{}, failure("list", prefix, err))
			return
		}
		for s, err := range m.store.List(ctx, m.cfg.Prefix+prefix) {
			if err != nil {
				yield(Entry{}, failure("list", prefix, m.explainQueryError(ctx, err)))
				return
			}
			name := m.nameOf(s.Key)
			if name == "" {
				continue // the key is Config.Prefix alone, so it is the lock of a manager with a shorter prefix
			}
			if scripts.IsPoolKey(name) {
				continue // a pool's turnstile, which no user holds
			}
			entry := Entry{Name: name, Status: m.publicStatus(s.Key, s)}
			if !yield(entry, nil) {
				return
			}
		}
	}
}
