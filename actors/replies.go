package actors

import (
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// spareCalls has zeroed calls to use again. It saves an uncontended lock two fifths of what
// it would allocate.
var spareCalls = sync.Pool{New: func() any { return new(lock.Call) }}

// A receiver is a call in the role of a store.Receiver. The call's Shell is its actor.
type receiver lock.Call

// Receive implements store.Receiver. It runs on a goroutine of the store's, outside the actor.
func (c *receiver) Receive(reply store.Reply, err error) {
	a := c.Shell.(*lockActor)
	r := a.registry

	// This comes before the actor hears of the reply. Otherwise the caller could be answered,
	// and close the manager or lock again, before it was done.
	switch {
	case errs.HeldBack(err) > 0: // nothing was sent, so there is no call to count
	case err != nil:
		r.calls.Add(1)
		r.logFault(c.Key, r.timeOf(c.Made), err)
	default:
		r.calls.Add(1)
		if reply.Evictable {
			c.guardAgainstEviction(r, &reply)
		}
	}

	c.Reply = reply
	c.Err = err
	a.send(lock.Replied{Call: (*lock.Call)(c)})
}

// guardAgainstEviction acts on a reply from a server that may evict keys. It tells the store of
// a key that has vanished, and has it guard one that has been renewed.
func (c *receiver) guardAgainstEviction(r *Registry, reply *store.Reply) {
	if c.Valid > 0 && c.Vanished(reply, time.Duration(r.now()-c.Made)) {
		r.store.Vanished(c.Key)
	}
	// A lock makes its own first check, which is all that a short hold needs. The store
	// makes the rest far more cheaply, for all long holds together.
	if c.Op == store.Renew {
		r.store.Guard(c.Key)
		reply.Evictable = false // so that the lock makes no more checks
	}
}

// correctSent adds to a reply's Sent, which is on Go's clock, the suspends that came before
// its call. The lock can then count it from Config.Epoch. A later suspend must stay out:
//  1. A renewal is sent, and Redis confirms it.
//  2. The machine is suspended, and the key expires.
//  3. The machine wakes, and the reply is read. Its lease must not count from now.
func (a *lockActor) correctSent(reply *store.Reply) { reply.Sent = reply.Sent.Add(a.sleptAtSubmit) }
