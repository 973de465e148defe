package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// What is asked of Redis next.
//
// There are four calls, and the first that is due is made:
//
//	renewal  keeps the key for its holders
//	acquire  asks once for the whole queue, and gives up whatever the holders do not use
//	release  gives that up when nobody waits, or leaves a bar
//	check    is a renewal that nobody needs yet, to see whether the key is still there
//
// Each states amounts and never differences, so it may run twice, and the reply to an
// acquire or a release settles all that went unanswered before it. Only one is in
// flight, and while it is unsent it can be recalled.
//
// Each …Due returns an instant: LongAgo is now, and Never is not at all. A higher class
// is less urgent. doc.go has the words.

const (
	// tokensPerGrant is enough for a turn. Tokens are microseconds of the recent
	// past, so a larger block would need a longer outage to outrun a stale counter.
	tokensPerGrant = 4096

	// lookAhead is how many waiters a request is made to suit. One further back
	// that it does not suit only ends the turn early.
	lookAhead = 256
)

// call makes the call that is due, and returns when to look again.
func (s *step) makeCall() Instant {
	if s.outdated(s.conversation.call) {
		s.recall()
	}
	if c := s.conversation.call; c != nil && c.recalled {
		return Never // either Recalled or Replied comes next
	} else if !s.conversation.canCall() {
		return s.abandonDue()
	}
	pause := s.pauseEnd()
	renewAt, releaseAt := max(s.renewalDue(), pause), max(s.releaseDue(), pause)
	askAt := max(s.askDue(pause), s.holdback.asksAt)
	next, checkAt := min(renewAt, askAt, releaseAt), max(s.checkDue(), pause)
	switch {
	case s.conversation.call != nil && next > s.now:
		return next
	case s.conversation.call != nil: // a check, which may be far back in the sender's queue
		s.recall()
	case renewAt <= s.now:
		s.renew(store.Holding)
	case askAt <= s.now:
		s.ask()
	case releaseAt <= s.now:
		s.release()
	case checkAt <= s.now:
		s.renew(store.Checking)
		return next
	default:
		return min(next, checkAt)
	}
	return s.abandonDue()
}

// outdated reports whether a call is no longer wanted, or has become too urgent for its class.
func (s *step) outdated(c *Call) bool {
	switch {
	case c == nil:
		return false
	case c.Op == store.Acquire:
		return s.queue.head == nil || (s.place.woken && c.Class > store.Passing)
	case c.Op == store.Renew:
		return !s.held()
	}
	return s.now >= s.abandonDue()
}

// pauseEnd returns until when to rest after a setback. There is no rest if the
// next call will not be that one over again, but for what the store holds back.
func (s *step) pauseEnd() Instant {
	failed, head := s.backoff.latest, s.queue.head
	switch {
	case failed == nil,
		failed.Keep.Any() && !s.held(),                         // its holders have left: pass the lock on
		failed.Op == store.Acquire && !s.held() && head == nil, // its waiters have left: leave Redis's queue
		head != nil && !head.predates(failed):                  // a caller has had no attempt yet
		return s.holdback.othersAt
	}
	return max(s.backoff.until, s.holdback.othersAt)
}

// renewalDue is now after a notice, a failed renewal or any other doubt about the key.
// revisitAt is one that Redlock or a watcher has set for later.
func (s *step) renewalDue() Instant {
	t := &s.tenure
	if s.held() && (s.conversation.doubted || len(t.extensions) > 0) {
		return LongAgo
	}
	return min(t.renewAt, t.extraRenewalAt)
}

func (s *step) checkDue() Instant {
	switch t := &s.tenure; {
	case s.held() && s.conversation.evictable: // it also keeps the key from looking idle to LRU
		return t.lease.sent.add(s.cfg.Recheck / 2)
	case s.heldAlone() && s.queue.head != nil: // or the waiters would wait out a key that has vanished
		return max(t.lease.sent, t.grantedAt).add(s.cfg.Recheck)
	case s.held() && t.holders.head.Fixed: // a fixed lease finds out no later than a renewed one would
		return t.lease.sent.add(s.cfg.Lease / 3)
	}
	return Never
}

func (s *step) askDue(pause Instant) Instant {
	switch head, p := s.queue.head, &s.place; {
	case head == nil,
		s.heldAlone(),                   // the process has no place, and goes to the back when its turn ends
		s.held() && head.Resumes != nil, // a Resume can keep nothing
		s.debt.owesStandIn():
		return Never
	case p.woken:
		return LongAgo
	case p.refusal == nil, s.owesKey(), head.Try, head.Resumes != nil, !head.sameRoom(p.refusal.asker):
		return pause // no refusal speaks for this call
	default:
		return max(p.askAt, pause)
	}
}

// releaseDue leaves the work to the Acquire while anyone waits, unless that is held back.
func (s *step) releaseDue() Instant {
	switch {
	case s.debt.owesStandIn(),
		s.queue.head == nil && (s.owesKey() || s.debt.placeUntil != LongAgo),
		s.now < s.holdback.asksAt && s.owesKey():
		return LongAgo
	}
	return Never
}

func (s *step) renew(class store.Class) {
	c := s.newCall(store.Renew, class)
	// Watch needs a second key, which a moving slot refuses. The lock comes first.
	c.Alert = s.tenure.alerts > 0 && s.backoff.fault() == nil
	if s.now >= s.tenure.extraRenewalAt {
		s.tenure.extraRenewalAt = Never
	}
	s.submit(c)
}

func (s *step) ask() {
	head, yields := s.queue.head, s.owesKey()
	c := s.newCall(store.Acquire, s.urgency())
	c.asker, c.Want, c.Yields = head, s.want(c.Keep), yields
	if !s.held() {
		s.supersede()
		c.Note = head.Note
	}
	if head.Resumes != nil {
		c.Want.Resume, c.StandIn = true, *head.Resumes
	} else if !head.Try {
		c.Place.Patience = s.patience()
		c.Deaf = s.place.early.deaf[store.Own]
		c.Place.Heir = !c.Deaf && s.offersHeir(c.Place.Patience) // an heir must hear of its key
	}
	c.Place.Position = s.place.asking() // which also uses up a wake
	s.submit(c)
}

// patience lets the next recheck renew a place. A dead process loses its place soon after.
// The round trip is rounded, so that many names ask on the same terms, which Redis then reads once.
func (s *step) patience() time.Duration {
	return s.cfg.Recheck*3/2 + s.conversation.rtt.Truncate(s.cfg.Recheck/recheckSlots)
}

func (s *step) release() {
	c := s.newCall(store.Release, store.Passing)
	if b := s.debt.standIn; s.debt.owesStandIn() {
		c.Op = b.op
		c.Note = b.note
		c.StandIn = store.StandIn{Owner: b.owner, TTL: max(b.until.sub(s.now), 0)}
		c.StandIn.New = c.StandIn.TTL > 0 && !b.putBack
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
	c, t := s.cfg.Blank(), &s.tenure
	c.Op = op
	c.Class = class
	if !s.held() {
		return c
	}
	// All that any holder counts on, since this call may put the key back on a Redlock server.
	until := t.neededUntil(s.now)
	for _, x := range t.extensions {
		until = max(until, x.at.add(x.ttl))
	}
	if t.shared || t.needsCheckIn(s.now) {
		s.supersede()
		t.giveUp(until)
	}
	if op != store.Renew {
		c.Class = store.Holding
	}
	c.Keep = store.Stake{TTL: until.sub(s.now), Shared: t.shared, Permits: t.used}
	c.Note = t.holders.head.Note
	t.intend(until, c.Note)
	return c
}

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
func (s *step) want(kept store.Stake) store.Want {
	head := s.queue.head
	w := store.Want{Stake: store.Stake{Shared: head.Shared, TTL: max(head.Lease, head.MinHold)}}
	if head.Fenced {
		w.Tokens = tokensPerGrant
	}
	if head.Shared {
		w.TTL = max(w.TTL, kept.TTL)
		w.Least, w.Limit = kept.Permits+head.Weight, head.Limit
		w.Permits = w.Least
	}
	turn, most := s.turn(), head.mostTTL(s.cfg)
	if head.MinHold > 0 || (turn < 0 && !head.Shared) {
		return w // nobody follows it
	}
	for c, n := head.next, 0; c != nil && n < lookAhead && c.Shared == head.Shared; c, n = c.next, n+1 {
		ttl := max(c.Lease, c.leastTTL()+turn)
		if ttl > max(most, w.TTL) || (c.Weight > 0 && (c.Limit < w.Limit || c.Weight > w.Limit-w.Permits)) {
			break
		}
		w.TTL, w.Permits = max(w.TTL, ttl), w.Permits+c.Weight
	}
	return w
}
