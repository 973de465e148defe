package worker

import (
	"context"
	"math/rand/v2"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/internal/rig/overlap"
)

// A call is a way to ask for a name, and whom that allows beside its holder.
type call struct {
	lock func(ctx context.Context, name string) (locks.Held, error)
	pass overlap.Pass
}

// calls are what a workload asks of a library.
type calls struct {
	read, write call
	readPercent int
}

// newCalls has a library without read locks use its exclusive lock for reads too.
func newCalls(w Job, locker locks.Locker) calls {
	write := call{locker.Lock, overlap.Writer}
	if w.Limit > 0 {
		write.pass = overlap.Permit(w.Limit)
	}
	if w.Group > 0 {
		write.lock = func(ctx context.Context, name string) (locks.Held, error) {
			return locker.(locks.GroupLocker).LockAll(ctx, Names(name+".", w.Group))
		}
	}
	if w.Pool {
		names := Names(w.Prefix, w.Names)
		write.lock = func(ctx context.Context, _ string) (locks.Held, error) {
			return locker.(locks.PoolLocker).LockAny(ctx, names)
		}
	}
	read := write
	if shared, ok := locker.(locks.ReadLocker); ok {
		read = call{shared.RLock, overlap.Reader}
	}
	return calls{read, write, w.ReadPercent}
}

func (c *calls) next() (_ call, writes bool) {
	if c.readPercent > 0 && rand.IntN(100) < c.readPercent {
		return c.read, false
	}
	return c.write, true
}
