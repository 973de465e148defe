package actors

import (
	"sync"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// spareCalls saves an uncontended lock two fifths of what it would allocate.
var spareCalls = sync.Pool{New: func() any { return new(lock.Call) }}

// A receiver is a call as a store.Receiver.
type receiver lock.Call

func (c *receiver) Receive(reply store.Reply, err error) {
	a := c.Shell.(*lockActor)
	// These come first, or the caller could close the manager, or lock again, before them.
	switch r := a.registry; {
	case errs.HeldBack(err) > 0: // it was no call
	case err != nil:
		r.calls.Add(1)
		r.logFault(c.Key, r.timeOf(c.Made), err)
	default:
		r.calls.Add(1)
		if c.Valid > 0 && reply.Evictable && c.Vanished(&reply, time.Duration(r.now()-c.Made)) {
			r.store.Vanished(c.Key)
		}
		// A lock makes its own first check, which is all that a short hold needs. The store
		// makes the rest far more cheaply, for all long holds together.
		if reply.Evictable && c.Op == store.Renew {
			r.store.Guard(c.Key)
			reply.Evictable = false
		}
	}
	c.Reply, c.Err = reply, err
	a.send(lock.Replied{Call: (*lock.Call)(c)})
}

// correctSent adds to a reply's Sent, which is on Go's clock, the suspends that came before
// its call. The lock can then count it from Config.Epoch. A later suspend must stay out:
//  1. A renewal is sent, and Redis confirms it.
//  2. The machine is suspended, and the key expires.
//  3. The machine wakes, and the reply is read. Its lease must not count from now.
func (a *lockActor) correctSent(reply *store.Reply) { reply.Sent = reply.Sent.Add(a.slept) }
