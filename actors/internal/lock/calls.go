package lock

import "github.com/actorlock/actorlock/internal/store"

// What is asked of Redis next.
//
// There are four calls, and the first that is due is made:
//
//	renewal  keeps the key for its holders
//	acquire  asks once for the whole queue, and gives up whatever the holders do not use
//	release  gives that up when nobody waits, or leaves a stand-in for a minimum hold or a transfer
//	check    is a renewal that nobody needs yet, to see whether the key is still there
//
// Each states amounts and never differences, so it may run twice, and the reply to an
// acquire or a release settles all that went unanswered before it. Only one is in
// flight, and while it is unsent it can be recalled. requests.go has what each one says.
//
// Each function whose name ends in Due returns an instant: LongAgo is now, and Never is not at all.

// makeCall makes the call that is due, and returns when to look again.
func (s *step) makeCall() Instant {
	inFlight := s.conversation.call
	if inFlight != nil && s.outdated(inFlight) {
		s.recall()
	}
	if inFlight != nil && inFlight.recalled {
		return Never // either Recalled or Replied comes next
	}
	if !s.conversation.canCall() {
		return s.abandonDue()
	}

	pause := s.pauseEnd()
	renewAt := max(s.renewalDue(), pause)
	askAt := max(s.askDue(pause), s.holdback.asksAt)
	releaseAt := max(s.releaseDue(), pause)
	checkAt := max(s.checkDue(), pause)
	next := min(renewAt, askAt, releaseAt)

	// If a call is in flight here, it is a check. That may be far back in the sender's queue,
	// so it gives way to any other call.
	switch {
	case inFlight != nil && next > s.now:
		return next
	case inFlight != nil:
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
	switch c.Op {
	case store.Acquire:
		tooSlow := s.place.woken && c.Class > store.Passing // a higher class is less urgent
		return s.queue.head == nil || tooSlow
	case store.Renew:
		return !s.held()
	}
	return s.now >= s.abandonDue()
}

// pauseEnd returns until when no call is made: while the store holds calls back, and for a moment
// before a call that has failed is repeated.
func (s *step) pauseEnd() Instant {
	if s.wouldRepeatFailure() {
		return max(s.backoff.until, s.holdback.othersAt)
	}
	return s.holdback.othersAt
}

// wouldRepeatFailure reports whether the latest call has failed, and the next would be the same again.
func (s *step) wouldRepeatFailure() bool {
	failed := s.backoff.latest
	head := s.queue.head
	switch {
	case failed == nil:
		return false
	case failed.Keep.Any() && !s.held():
		return false // its holders have left, so the next call passes the lock on
	case failed.Op == store.Acquire && !s.held() && head == nil:
		return false // its waiters have left, so the next call leaves Redis's queue
	case head != nil && !head.predates(failed):
		return false // the first waiter has had no attempt yet
	}
	return true
}

// renewalDue is now after a notice, a failed renewal or any other doubt about the key, and when a
// holder waits in Extend. Otherwise it is as the tenure has planned.
func (s *step) renewalDue() Instant {
	t := &s.tenure
	if s.held() && (s.conversation.doubted || len(t.extensions) > 0) {
		return LongAgo
	}
	return min(t.renewAt, t.extraRenewalAt)
}

// checkDue returns when to make a check: a renewal that is made early, only to see whether the key
// is still there. There are three reasons for one.
func (s *step) checkDue() Instant {
	t := &s.tenure
	switch {
	case !s.held():
		return Never
	case s.conversation.evictable:
		// Nothing announces an eviction. The check also keeps the key from looking idle to LRU.
		return t.lease.sent.add(s.cfg.Recheck / 2)
	case s.heldAlone() && s.queue.head != nil:
		// If the key has vanished, the waiters behind its holder should not wait for the next renewal.
		return max(t.lease.sent, t.grantedAt).add(s.cfg.Recheck)
	case t.holders.head.Fixed:
		// A fixed lease has no renewals, but finds out no later than a renewed one would.
		return t.lease.sent.add(renewalPeriod(s.cfg.Lease))
	}
	return Never
}

// askDue returns when to make an Acquire. Only a wake cuts the pause short.
func (s *step) askDue(pause Instant) Instant {
	switch {
	case !s.canAsk():
		return Never
	case s.place.woken:
		return LongAgo
	case s.refusalStands():
		return max(s.place.askAt, pause)
	}
	return pause
}

// canAsk reports whether an Acquire could be of use to the first waiter.
func (s *step) canAsk() bool {
	head := s.queue.head
	switch {
	case head == nil:
		return false
	case s.heldAlone():
		return false // the process takes no place while it holds, so it goes to the back when its turn ends
	case s.held() && head.Resumes != nil:
		return false // the request of a Resume cannot keep what the holders have
	case s.debt.owesStandIn():
		return false // the release that writes it comes first
	}
	return true
}

// refusalStands reports whether Redis has already refused what an Acquire would ask now. A try and a
// Resume need an answer of their own, and a key that is owed must be given up without delay.
func (s *step) refusalStands() bool {
	head := s.queue.head
	refusal := s.place.refusal
	if refusal == nil || s.owesKey() || head.Try || head.Resumes != nil {
		return false
	}
	return head.sameRoom(refusal.asker)
}

// releaseDue is now if something is owed that no Acquire is about to give up.
func (s *step) releaseDue() Instant {
	nobodyWaits := s.queue.head == nil
	hasPlace := s.debt.placeUntil != LongAgo
	asksAreHeldBack := s.now < s.holdback.asksAt
	switch {
	case s.debt.owesStandIn():
		return LongAgo
	case nobodyWaits && (s.owesKey() || hasPlace):
		return LongAgo
	case asksAreHeldBack && s.owesKey():
		return LongAgo
	}
	return Never
}
