package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// What each call says to Redis. calls.go decides which one is made, and when.

const (
	// tokensPerGrant is how many fencing tokens a grant reserves, which is enough for a turn. Tokens
	// are microseconds of the recent past, so a larger block would need a longer outage to outrun a
	// stale counter.
	tokensPerGrant = 4096

	// lookAhead is how many waiters a request is made to suit. If it does not suit one that is
	// further back, the turn just ends when that one comes to the head.
	lookAhead = 256
)

// renew makes a renewal, or with the class Checking, a check.
func (s *step) renew(class store.Class) {
	c := s.newCall(store.Renew, class)
	// An alert is kept in the queue's key, and Redis denies a script two keys while their slot is
	// moving. So after a fault the renewal goes without it: the lock comes first.
	c.Alert = s.tenure.alerts > 0 && s.backoff.fault() == nil
	if s.now >= s.tenure.extraRenewalAt {
		s.tenure.extraRenewalAt = Never
	}
	s.submit(c)
}

// ask makes an Acquire for the whole queue, which must not be empty.
func (s *step) ask() {
	head := s.queue.head
	c := s.newCall(store.Acquire, s.urgency())
	c.asker = head
	c.Want = s.want(c.Keep)
	c.Yields = s.owesKey()
	if !s.held() {
		s.supersede()
		c.Note = head.Note
	}

	switch {
	case head.Resumes != nil:
		c.Want.Resume = true
		c.StandIn = *head.Resumes
	case !head.Try:
		c.Place.Patience = s.patience()
		c.Deaf = s.place.early.deaf[store.Own]
		c.Place.Heir = !c.Deaf && s.offersHeir(c.Place.Patience) // an heir must hear of its key
	}
	c.Place.Position = s.place.position()

	s.place.onAsk()
	s.submit(c)
}

// patience returns how long Redis is to keep the process's place. That is long enough for the next
// recheck to renew it, and short enough that a dead process soon loses it.
//
// The round trip is rounded, so that many names ask on the same terms, which Redis then reads once.
func (s *step) patience() time.Duration {
	roundTrip := s.conversation.rtt.Truncate(s.cfg.Recheck / recheckSlots)
	return s.cfg.Recheck*3/2 + roundTrip
}

// release gives up all that the holders do not use, and writes the stand-in that is owed, if any.
func (s *step) release() {
	c := s.newCall(store.Release, store.Passing)
	if s.debt.owesStandIn() {
		owed := &s.debt.standIn
		ttl := max(owed.until.sub(s.now), 0)
		c.Op = owed.op
		c.Note = owed.note
		c.StandIn = store.StandIn{Owner: owed.owner, TTL: ttl, New: ttl > 0 && !owed.putBack}
	}
	s.submit(c)
}

// newCall returns a call that keeps what the holders have, if there are any.
//
// Only a new serial can shorten a stake or change its note, and every call for a
// share has one. What it gives up counts as gone from now, whatever the reply. Otherwise:
//  1. A call gives up two permits, or cuts the key from an hour to a second.
//  2. It runs, and its reply is lost.
//  3. A waiter is admitted on the strength of the permits, or of the hour.
func (s *step) newCall(op store.Op, class store.Class) *Call {
	c := s.cfg.Blank()
	c.Op = op
	c.Class = class
	if !s.held() {
		return c
	}
	if op != store.Renew {
		c.Class = store.Holding // it renews the key too, so it is as urgent as a renewal
	}

	// The call asks for all that any holder counts on, and not only for what is new, since it
	// may put the key back on a Redlock server.
	t := &s.tenure
	until := t.neededUntil(s.now)
	for _, x := range t.extensions {
		until = max(until, x.at.add(x.ttl))
	}
	if t.shared || t.needsCheckIn(s.now) {
		s.supersede()
		t.giveUp(until)
	}
	c.Keep = store.Stake{TTL: until.sub(s.now), Shared: t.shared, Permits: t.used}
	c.Note = t.holders.head.Note
	t.intend(until, c.Note)
	return c
}

// urgency returns the class of an Acquire. It is most urgent when the lock is changing hands,
// since nobody works meanwhile, and least when it only repeats one that was refused.
func (s *step) urgency() store.Class {
	switch {
	case s.place.woken || s.owesKey():
		return store.Passing
	case s.place.refusal != nil:
		return store.Checking
	}
	return store.Arriving
}

// want returns what would serve the head of the queue, and as many as can follow it in one turn.
// kept is what the process has already.
func (s *step) want(kept store.Stake) store.Want {
	head := s.queue.head
	var w store.Want
	w.Shared = head.Shared
	w.TTL = max(head.Lease, head.MinHold)
	if head.Fenced {
		w.Tokens = tokensPerGrant
	}
	if head.Shared {
		w.TTL = max(w.TTL, kept.TTL)
		w.Least = kept.Permits + head.Weight
		w.Permits = w.Least
		w.Limit = head.Limit
	}

	// Nobody is admitted after a minimum hold, nor after an exclusive hold if there is no turn.
	turn := s.turn()
	if head.MinHold > 0 || (turn < 0 && !head.Shared) {
		return w
	}
	return widenForFollowers(w, head, turn, head.mostTTL(s.cfg))
}

// widenForFollowers adds to w what the waiters behind head need, until it meets one that cannot share
// head's grant. mostTTL is the longest key that head should hold.
func widenForFollowers(w store.Want, head *Claim, turn, mostTTL time.Duration) store.Want {
	c := head.next
	for range lookAhead {
		if c == nil || c.Shared != head.Shared {
			break
		}
		ttl := max(c.Lease, c.leastTTL()+turn) // it may be admitted at the very end of the turn
		if ttl > max(mostTTL, w.TTL) {
			break
		}
		fitsLimit := c.Limit >= w.Limit && c.Weight <= w.Limit-w.Permits
		if c.Weight > 0 && !fitsLimit {
			break
		}
		w.TTL = max(w.TTL, ttl)
		w.Permits += c.Weight
		c = c.next
	}
	return w
}
