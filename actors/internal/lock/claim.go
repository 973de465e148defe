package lock

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Terms are what a caller wants of its hold.
type Terms struct {
	Lease   time.Duration
	MinHold time.Duration
	Fixed   bool // the lease is not renewed
	Fenced  bool
}

// A Site is a few frames of a stack, which only package manager can read.
type Site = [4]uintptr

// A Request is what a caller asks of a lock.
type Request struct {
	Terms
	Note    string
	Site    Site           // where the caller called from
	Resumes *store.StandIn // the transfer whose key it takes, past all waiters

	Weight, Limit int // of a hold on a semaphore, which is Shared too
	Shared        bool

	Try bool // make one attempt, and do not wait
	// Unstarted is for a hold whose use has yet to begin, while LockAll waits for other
	// names. Until Started, even a fixed lease is renewed, and no minimum hold is owed.
	Unstarted bool
	// SlowToStop is for a holder that needs a moment to stop once it is told of a loss.
	// Its broken key is not released, but left to expire.
	SlowToStop bool
}

// sameRoom reports whether there is room for r exactly when there is for other.
func (r *Request) sameRoom(other *Claim) bool {
	return r.Shared == other.Shared && r.Weight == other.Weight && r.Limit == other.Limit
}

// A Claim is one caller's interest in a lock.
type Claim struct {
	Request
	Shell any // the shell's own record of the caller

	// Of a hold. The shell may read them.
	Since    Instant
	Deadline Instant // it is valid before this. LongAgo once it is known to be lost.
	Token    int64

	expiry     Instant // of its own lease. It is told a margin sooner, and has until then to stop.
	minHoldEnd Instant // the end of its minimum hold
	unlockedAt Instant // when it unlocked

	prev, next *Claim        // in the list of its phase
	lastCall   int64         // the number of the latest call made before it entered that phase
	wasted     time.Duration // on grants that came too late to be of use
	lateGrants uint8         // how many of those there were
	wantsAlert bool          // it waits to hear that it is wanted
	phase      phase
}

// A phase is how far a claim has come.
//
//	        arrives         is admitted          unlocks           Redis has let go
//	fresh ──────────► queued ──────────► holding ───────► unlocking ───────────────► done
//	  │                 │                   │
//	  │ is refused      │ withdraws, or     │ its lease runs out,
//	  │                 │ is turned away    │ or its key is removed
//	  │                 ▼                   ▼
//	  └─────────────► done                 lost ── unlocks ──► done
type phase uint8

const (
	fresh phase = iota
	queued
	holding
	lost
	unlocking
	done
)

// move is the one place where a claim changes its phase, and so where its caller
// is told. why is the error that it leaves the old phase with, if any.
func (s *step) move(c *Claim, to phase, why error) {
	switch c.phase {
	case queued:
		s.queue.remove(c)
	case holding:
		s.removeHolder(c, why)
	case unlocking:
		s.debt.unlocking.remove(c)
	case done:
		return // its event is being handled again, after a panic
	}
	c.phase, c.lastCall = to, s.conversation.calls
	switch {
	case to == queued:
		s.queue.join(c)
	case to == holding:
		s.addHolder(c)
		s.emit(Grant{c})
	case to == unlocking:
		c.unlockedAt = s.now
		s.debt.unlocking.push(c, false)
	case to == lost && errors.Is(why, errs.ErrLost):
		c.Deadline = LongAgo
		s.emit(Cancel{c, why})
	case to == done && why != nil:
		s.emit(Refuse{c, why})
	case to == done:
		s.emit(Release{c})
	}
}

func (s *step) moveAll(claims *list, to phase, why error) {
	for c := range claims.all {
		s.move(c, to, why)
	}
}

// before reports whether c was in its phase when call was made. Only then does the
// reply speak for it: a try that came later may find the lock free, and an unlock
// that came later has released nothing yet.
func (c *Claim) predates(call *Call) bool { return c.lastCall < call.number }

// fate says why c, which once held the lock, no longer does.
func (c *Claim) whyEnded() error {
	if c.Deadline == LongAgo {
		return errs.ErrLost
	}
	return errs.ErrClosed // and its key was left to expire
}
