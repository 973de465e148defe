package lock

import (
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A Site is a few frames of a stack, which only package manager can read.
type Site = [4]uintptr

// A Request is what a caller asks of a lock: its options, as far as the lock needs them. What the
// lock then asks of Redis is a store.Request.
type Request struct {
	// Lease is how long the hold lasts if it is not renewed. It is positive.
	Lease time.Duration
	// MinHold is how long others stay out after the hold begins, even if it ends sooner.
	MinHold time.Duration
	// Note is the text to store with the key, or "".
	Note string
	// Site is where the caller called from.
	Site Site
	// Resumes is the transfer whose key the caller takes, ahead of all waiters. It is nil
	// for every call but Resume.
	Resumes *store.StandIn

	// Weight is how many of a semaphore's permits the caller needs. It is 0 for any other lock.
	Weight int
	// Limit is how many permits that semaphore has. It is 0 for any other lock.
	Limit int
	// Shared says that others may hold beside the caller. That is so for a reader, and on a semaphore.
	Shared bool

	// Fixed says that the lease is not renewed.
	Fixed bool
	// Fenced says that the hold needs a fencing token.
	Fenced bool
	// Try says to make one attempt, and not to wait.
	Try bool
	// Unstarted is for a hold whose use has yet to begin, while LockAll waits for other
	// names. Until Started, even a fixed lease is renewed, and no minimum hold is owed.
	Unstarted bool
	// SlowToStop is for a holder that needs a moment to stop once it is told of a loss.
	// Its broken key is not released, but left to expire.
	SlowToStop bool
}

// sameRoom reports whether there is room for r exactly when there is for other. If so, Redis's
// refusal of one is a refusal of both.
func (r *Request) sameRoom(other *Claim) bool {
	return r.Shared == other.Shared && r.Weight == other.Weight && r.Limit == other.Limit
}

// A Claim is one caller's interest in a lock: first a wait, then a hold. From its arrival on,
// only the lock writes to it. The timeline in tenure.go shows its instants.
type Claim struct {
	Request
	// Shell is the shell's own record of the caller. The lock never looks at it.
	Shell any

	// Since is when the hold began. Like the next two, it is zero before the Grant.
	Since Instant
	// Deadline is until when the hold is valid. It only moves forward, except that it becomes
	// LongAgo once the hold is known to be lost.
	Deadline Instant
	// Token is the hold's fencing token. It is 0 unless the claim is Fenced.
	Token int64

	// expiry is when the hold's own lease ends, and the lock moves on without it. While the claim
	// holds it is after Deadline, which leaves the caller a margin in which to stop.
	expiry Instant
	// minHoldEnd is until when others must stay out, whatever becomes of the hold.
	minHoldEnd Instant
	// unlockedAt is when the caller unlocked. It means something only while the claim is unlocking.
	unlockedAt Instant

	// prev and next link the claim into the list of its phase. They are nil if that has no list.
	prev, next *Claim
	// lastCall is the number of the latest call made before the claim entered its phase.
	lastCall int64
	// wasted is the time spent on grants that came after the lease was over.
	wasted time.Duration
	// lateGrants is how many such grants there were, up to maxLateGrants.
	lateGrants uint8
	// wantsAlert says that the claim holds, and waits to hear that another caller wants the lock.
	wantsAlert bool
	// phase is how far the claim has come. Only move changes it.
	phase phase
}

// A phase is how far a claim has come.
//
//	        arrives         is admitted          unlocks           Redis has let go
//	fresh ──────────► queued ──────────► holding ───────► unlocking ───────────────► done
//	  │                 │                   │
//	  │ is rejected     │ withdraws, or     │ its lease runs out,
//	  │                 │ is rejected       │ or its key is removed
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
		s.queue.leave(c)
	case holding:
		s.removeHolder(c, why)
	case unlocking:
		s.debt.unlocking.remove(c)
	case done:
		return // its event is being handled again, after a panic
	}

	c.phase = to
	c.lastCall = s.conversation.calls

	switch {
	case to == queued:
		s.queue.join(c)
	case to == holding:
		s.addHolder(c)
		s.emit(Grant{c})
	case to == unlocking:
		c.unlockedAt = s.now
		s.debt.unlocking.pushBack(c)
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

// predates reports whether c was in its phase when call was made. Only then does the
// reply speak for it: a try that came later may find the lock free, and an unlock
// that came later has released nothing yet.
func (c *Claim) predates(call *Call) bool { return c.lastCall < call.number }

// whyEnded says why c, which once held the lock, no longer does.
func (c *Claim) whyEnded() error {
	if c.Deadline == LongAgo {
		return errs.ErrLost
	}
	return errs.ErrClosed // the manager has stopped, and left the key to expire
}
