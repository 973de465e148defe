package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// The instants of a tenure, in their usual order.
//
// A and B wait for an exclusive lock. A's lease is 30 s, and B's is 24 s. The times are those of a
// fast link, and no renewal gets through after the check-in.
//
//	   time   field                 what happens then
//
//	      0 ┬ Call.Made             The lock makes an Acquire, for a key of 30 s.
//	 0.1 ms ┼ lease.sent            It is written. The key's time counts from here.
//	        │                       Redis runs it, and does not say when.
//	 0.5 ms ┼ tenure.grantedAt      The reply comes, and the turn begins.
//	        │ A.Since               A is admitted in the same step.
//	   1 ms ┼ A.unlockedAt          A unlocks within the turn,
//	        │ B.Since               so B is admitted with no call. That is a handoff.
//	 4.5 ms ┼ tenure.turnEnd        From now on, an unlock goes to Redis.
//	   5 ms ┼ tenure.checkInAt      B has stayed for a turn, on a key that is 6 s longer than it asked
//	        │                       for. It checks in, which gives the key B's expiry and note.
//	 100 ms ┼ Lock.NoticesDue       The process listens for word that its key has been broken. If it
//	        │                       has to subscribe first, it then renews, as it may have missed that.
//	        │ tenure.extraRenewalAt On Redlock, a renewal puts the key on the other servers.
//	    8 s ┼ tenure.renewAt        A third of B's lease is over. A renewal would move all below.
//	23.76 s ┼ B.Deadline            B is told that it has lost the lock.
//	        │ lease.deadline()      The key is trusted no longer. No Deadline is ever set past this.
//	   24 s ┼ B.expiry              The lock moves on without B. With one holder, this is both
//	        │                       tenure.firstExpiry and tenure.lastExpiry.
//	        │ lease.intendedExpiry  The key should expire, going by the latest call that was made.
//	        │ lease.expiry()        The key may expire, and another process may enter.
//	        ┴ debt.keyUntil         The key must have expired, so a release is retried no longer.
//
// A claim's minHoldEnd can lie anywhere after its Since. validity.go has the margins.

const (
	// noticesAfter is how old a tenure is before the process listens for notices.
	// A process that only has short holds never pays for the connection.
	noticesAfter = 100 * time.Millisecond

	// reviewRest puts off the check-in that follows a reader's departure, by so much for each
	// holder that stays. A check-in needs a review, which walks all the holders. So with this,
	// reviews take the same small part of the time however many holders there are.
	reviewRest = 10 * time.Microsecond
)

// A tenure is what Redis has granted to the process, and the claims that have it
// now. An exclusive lock is the case of one holder at a time.
type tenure struct {
	// holders are the claims that hold, oldest first. Between steps, a tenure has at least one.
	holders list
	bounds

	// lease is how long the key can be trusted.
	lease lease
	// note is the one that the key has, or that the latest call is giving it.
	note string
	// shared says that the stake is a share, and not the whole lock. Every holder's Shared is the same.
	shared bool
	// permits is how many of a semaphore's permits Redis has granted. Those that are not used
	// may be handed off, until a call gives them up.
	permits int
	// used is the sum of the holders' weights. It is never above permits.
	used int
	// limit is the one within which Redis found room for the permits. A waiter with a lower
	// limit cannot have them.
	limit int
	// nextToken is the fencing token of the next fenced holder. It is 0 if the grant reserved none.
	nextToken int64
	// lastToken is the last that the grant reserved. They are used up once nextToken is above it.
	lastToken int64

	// grantedAt is when the latest grant came. It is LongAgo exactly when there is no tenure.
	grantedAt Instant
	// turnEnd is until when waiters are admitted with no call. It is LongAgo if the turn was cut short.
	turnEnd Instant
	// checkInAt is when to see whether the key differs from what its holders need, or Never.
	checkInAt Instant
	// extraRenewalAt is when to make a renewal that Redlock or an alert needs, or Never. Unlike
	// renewAt, it is not put off by an earlier call.
	extraRenewalAt Instant

	// extensions are the holders' calls to Extend that have had no answer, oldest first.
	extensions []*Extension
	// alerts is the number of holders whose wantsAlert is true.
	alerts int
}

// bounds sum up the holders' leases, so that no call need walk them. After a holder
// has left they may err, on the safe side, until the next review.
type bounds struct {
	// firstExpiry is no later than any holder's expiry. It is Never if there is no holder.
	firstExpiry Instant
	// lastExpiry is no earlier than any holder's expiry. The key must last until then.
	lastExpiry Instant
	// renewAt is when some holder's lease next needs renewing. It is Never if all are fixed.
	renewAt Instant
}

// noTenure is the tenure of a lock that nobody holds. Nothing in it ever falls due.
var noTenure = tenure{
	bounds:         bounds{firstExpiry: Never, renewAt: Never},
	checkInAt:      Never,
	extraRenewalAt: Never,
}

// held reports whether there is a tenure.
func (l *Lock) held() bool { return l.tenure.grantedAt != LongAgo }

// heldAlone reports whether there is a tenure, and it is exclusive.
func (l *Lock) heldAlone() bool { return l.held() && !l.tenure.shared }

func (t *tenure) endTurn()                    { t.turnEnd = LongAgo }
func (t *tenure) planExtraRenewal(at Instant) { t.extraRenewalAt = min(t.extraRenewalAt, at) }

// neededUntil returns until when a call made now must keep the key for c.
func (c *Claim) neededUntil(now Instant) Instant {
	if c.renewed(now) {
		return max(c.expiry, c.minHoldEnd, now.add(c.Lease))
	}
	return max(c.expiry, c.minHoldEnd)
}

// neededUntil returns until when a call made now must keep the key for all the holders. So as not
// to walk them, it asks only the oldest, and takes the others' needs from the latest review.
func (t *tenure) neededUntil(now Instant) Instant {
	return max(t.lastExpiry, t.holders.head.neededUntil(now))
}

// include widens the bounds for c. This is where its next renewal is planned.
func (t *tenure) include(now Instant, c *Claim) {
	t.firstExpiry = min(t.firstExpiry, c.expiry)
	t.lastExpiry = max(t.lastExpiry, c.neededUntil(now))
	if !c.renewed(now) {
		return
	}
	// A renewal is due one period into the lease. Extend can put the expiry far off, and even then
	// the key is renewed that often, so that a loss is found as soon.
	period := renewalPeriod(c.Lease)
	byExpiry := c.expiry.add(period - c.Lease)
	byLastRenewal := max(t.lease.sent, c.Since).add(period)
	t.renewAt = min(t.renewAt, byExpiry, byLastRenewal)
}

// needsCheckIn reports whether the key is longer than its holders need, or has another's note.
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

// giveUp makes the tenure count on no more than a call is about to keep.
func (t *tenure) giveUp(until Instant) {
	t.permits = t.used
	t.lease.ttl = min(t.lease.ttl, until.sub(t.lease.sent))
	// An inherited key serves a waiter whatever its length, so cutting ttl would keep nobody off it.
	if t.lease.inherited {
		t.endTurn()
	}
}

// addHolder begins c's hold on the key as it is.
func (s *step) addHolder(c *Claim) {
	t := &s.tenure
	t.holders.pushBack(c)
	t.used += c.Weight
	c.Since = s.now
	t.giveLease(c, s.now, c.Lease)
	if c.Fenced {
		c.Token = t.nextToken
		t.nextToken++
	}
	if c.MinHold > 0 {
		c.minHoldEnd = s.now.add(c.MinHold)
	}
	t.include(s.now, c)

	// The key may not be quite what c asked for. That is put right only if c is still there
	// after the length of a turn, so a short hold costs no call.
	turn := t.turnEnd.sub(t.grantedAt)
	if t.lease.inherited {
		// An inherited key lasts about as long as Recheck, which is far less than most leases. So
		// include has just planned a renewal for the past, and that too can wait for a turn.
		t.renewAt = max(t.renewAt, s.now.add(min(turn, renewalPeriod(c.Lease))))
	}
	if !t.needsCheckIn(s.now) {
		return
	}
	if t.lease.intendedExpiry.sub(s.now) > c.mostTTL(s.cfg) {
		t.checkInAt = s.now // a crash would keep the others out for far too long
	} else {
		t.checkInAt = min(t.checkInAt, s.now.add(turn))
	}
}

// removeHolder takes c out of the tenure. why is what its calls to Extend are told.
func (s *step) removeHolder(c *Claim, why error) {
	t := &s.tenure
	t.holders.remove(c)
	t.used -= c.Weight
	t.dropAlert(c)
	if len(t.extensions) > 0 {
		s.answerExtensions(why, func(x *Extension) bool { return x.Claim == c })
	}
	if t.holders.len == 0 {
		t.bounds = noTenure.bounds
		t.checkInAt = Never
		return
	}
	// The key may have been as long as it is for c's sake alone.
	rest := maxTurn + time.Duration(t.holders.len)*reviewRest
	t.checkInAt = min(t.checkInAt, s.now.add(rest))
}

// start begins the use of an Unstarted hold. Its minimum hold counts from now, and must stand even
// if the process dies at once. So a key that is too short for it is renewed.
func (s *step) start(c *Claim) {
	c.Unstarted = false
	c.minHoldEnd = s.now.add(c.MinHold)
	if c.minHoldEnd > s.tenure.lease.expiry() {
		s.conversation.doubt()
	}
}

// tendTenure sees to what a tenure needs before the next call is chosen.
func (s *step) tendTenure() {
	t := &s.tenure

	// A check-in and a renewal both go by the bounds, so those are made exact first.
	aboutToRenew := s.now >= t.renewAt && s.conversation.canCall() && s.now >= s.pauseEnd()
	if s.now >= t.checkInAt || aboutToRenew {
		s.review()
	}
	if s.now >= t.checkInAt { // a review that has ended the last hold has cleared this
		t.checkInAt = Never
		if t.needsCheckIn(s.now) {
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

// owner returns the name under which Redis shows the tenure. A share keeps the serial of its
// grant in that name, and an exclusive key takes that of each check-in.
func (s *step) owner() string {
	if s.tenure.shared {
		return store.Owner(s.cfg.Process, s.conversation.grantSerial)
	}
	return store.Owner(s.cfg.Process, s.conversation.serial)
}
