// Package certstore is the recipe in docs/recipes.md that gives certmagic its locks.
package certstore

import (
	"github.com/caddyserver/certmagic"

	"github.com/actorlock/actorlock/manager"
)

// WithLocks returns a storage that keeps its data in data, and its locks in Redis.
// Make one for the process, and give it to every certmagic.Config.
func WithLocks(data certmagic.Storage, m *manager.Manager) certmagic.Storage {
	return storage{m.Locker(manager.WithNote("certmagic")), files{data}}
}

// A storage has the Locker's Lock, TryLock and Unlock, since those of files lie one level deeper.
type storage struct {
	*manager.Locker
	files
}

type files struct{ certmagic.Storage }
