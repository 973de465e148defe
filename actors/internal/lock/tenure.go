package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

const (
	// noticesAfter is how old a tenure is before the process listens for notices.
	// A process that only has short holds never pays for the connection.
	noticesAfter = 100 * time.Millisecond

	// reviewRest puts off, for each holder that stays, the check-in that follows a
	// departure. That needs a review, which so takes the same small part of the time
	// beside any number of holders.
	reviewRest = 10 * time.Microsecond
)

// A tenure is what Redis has granted to the process, and the claims that have it
// now. An exclusive lock is the case of one holder at a time.
type tenure struct {
	holders list
	bounds

	// What the key is.
	lease                lease
	note                 string
	shared               bool
	permits, used        int // the rest may be handed off, until a call gives them up
	limit                int // within which Redis found room for the permits
	nextToken, lastToken int64

	grantedAt      Instant // when the latest grant came; LongAgo if there is no tenure
	turnEnd        Instant
	checkInAt      Instant // when to see whether the key differs from what its holders need
	extraRenewalAt Instant // a renewal for which no earlier call can stand in

	extensions []*Extension
	alerts     int // holders that wait to hear that they are wanted
}

// bounds sum up the holders' leases, so that no call need walk them. After a holder
// has left they may err, on the safe side, until the next review.
type bounds struct {
	firstExpiry Instant
	lastExpiry  Instant // the key must last until then
	renewAt     Instant
}

var noTenure = tenure{bounds: bounds{firstExpiry: Never, renewAt: Never}, checkInAt: Never, extraRenewalAt: Never}

func (l *Lock) held() bool      { return l.tenure.grantedAt != LongAgo }
func (l *Lock) heldAlone() bool { return l.held() && !l.tenure.shared }

func (t *tenure) endTurn()                    { t.turnEnd = LongAgo }
func (t *tenure) planExtraRenewal(at Instant) { t.extraRenewalAt = min(t.extraRenewalAt, at) }

// needs returns until when a call made now must keep the key for c.
func (c *Claim) neededUntil(now Instant) Instant {
	if c.renewed(now) {
		return max(c.expiry, c.minHoldEnd, now.add(c.Lease))
	}
	return max(c.expiry, c.minHoldEnd)
}

// needs is the same for all holders. It renews the oldest for free, and any other that the last review saw.
func (t *tenure) neededUntil(now Instant) Instant {
	return max(t.lastExpiry, t.holders.head.neededUntil(now))
}

// include widens the bounds for c. Its renewal is due a third into its lease, and that
// often even if Extend has made the key longer.
func (t *tenure) include(now Instant, c *Claim) {
	t.firstExpiry, t.lastExpiry = min(t.firstExpiry, c.expiry), max(t.lastExpiry, c.neededUntil(now))
	if c.renewed(now) {
		t.renewAt = min(t.renewAt, c.expiry.add(c.Lease/3-c.Lease), max(t.lease.sent, c.Since).add(c.Lease/3))
	}
}

// differs reports whether the key is longer than its holders need, or has another's note.
func (t *tenure) needsCheckIn(now Instant) bool {
	return t.lease.intendedExpiry > t.neededUntil(now) || t.note != t.holders.head.Note
}

// intend notes what a call is about to make of the key. If that waited for the reply:
//  1. A renewal leaves with A's long lease, or with A's note.
//  2. A hands off to B, which the key still suits, so B plans no check-in.
//  3. The renewal lands, and B holds a key with A's expiry or note.
func (t *tenure) intend(until Instant, note string) {
	t.lease.intendedExpiry = until
	t.note = note
}

// giveUp counts on no more than a call is about to keep.
func (t *tenure) giveUp(until Instant) {
	t.permits, t.lease.ttl = t.used, min(t.lease.ttl, until.sub(t.lease.sent))
	if t.lease.inherited { // it would serve anyone, however short it has become
		t.endTurn()
	}
}

// addHolder begins c's hold on the key as it is. If that is not quite what c asked
// for, and c is still there after a turn, it checks in. So a short hold costs no call.
func (s *step) addHolder(c *Claim) {
	t, now := &s.tenure, s.now
	turn := t.turnEnd.sub(t.grantedAt)
	t.holders.push(c, false)
	t.used += c.Weight
	c.Since = now
	t.giveLease(c, now, c.Lease)
	if c.Fenced {
		c.Token = t.nextToken
		t.nextToken++
	}
	if c.MinHold > 0 {
		c.minHoldEnd = now.add(c.MinHold)
	}
	if t.include(now, c); t.lease.inherited { // a key that short would be due at once
		t.renewAt = max(t.renewAt, now.add(min(turn, c.Lease/3)))
	}
	switch {
	case !t.needsCheckIn(now):
	case t.lease.intendedExpiry.sub(now) > c.mostTTL(s.cfg):
		t.checkInAt = now
	default:
		t.checkInAt = min(t.checkInAt, now.add(turn))
	}
}

func (s *step) removeHolder(c *Claim, why error) {
	t := &s.tenure
	t.holders.remove(c)
	t.used -= c.Weight
	t.dropAlert(c)
	if len(t.extensions) > 0 {
		s.answerExtensions(why, func(x *Extension) bool { return x.Claim == c })
	}
	if n := time.Duration(t.holders.len); n > 0 { // the key may have been this long for c alone
		t.checkInAt = min(t.checkInAt, s.now.add(maxTurn+n*reviewRest))
	} else {
		t.bounds, t.checkInAt = noTenure.bounds, Never
	}
}

// start ends c's Unstarted. Its minimum hold must then stand even if the process dies at once.
func (s *step) start(c *Claim) {
	if c.Unstarted, c.minHoldEnd = false, s.now.add(c.MinHold); c.minHoldEnd > s.tenure.lease.expiry() {
		s.conversation.doubt()
	}
}

// tend sees to what a tenure needs before the next call is chosen.
func (s *step) tendTenure() {
	t := &s.tenure
	if s.now >= t.checkInAt || (s.now >= t.renewAt && s.conversation.canCall() && s.now >= s.pauseEnd()) {
		s.review()
	}
	if s.now >= t.checkInAt {
		if t.checkInAt = Never; t.needsCheckIn(s.now) {
			s.conversation.doubt()
		}
	}
	if t.alerts > 0 && s.wantedHere() {
		s.tellWanted()
	}
}

// NoticesDue returns from when the lock needs Noticed events.
func (l *Lock) NoticesDue() Instant {
	switch {
	case !l.held():
		return Never
	case l.tenure.alerts > 0:
		return LongAgo
	}
	return l.tenure.grantedAt.add(noticesAfter)
}

// owner returns the name under which Redis shows the tenure.
func (s *step) owner() string {
	if s.tenure.shared {
		return store.Owner(s.cfg.Process, s.conversation.grantSerial)
	}
	return store.Owner(s.cfg.Process, s.conversation.serial)
}
