package lock

import "time"

// When a key may be handed over.
//
// A release normally wakes the first process in the queue, which then asks for the
// lock. If that process's place is marked as an heir, the release writes the key for
// it instead, and its message says so. That saves a round trip in which nobody works.
// scripts/handover.lua does so if the key is then free and no Redisson waiter listens.
// This file has the heir's side, and doc.go the words.
//
// The key then lasts as long as the place would have, which is its patience: 1.5 ×
// Recheck and a round trip. So a dead heir keeps the others out no longer than its
// place did, and a live one knows its lease with no call.

// mayInherit reports whether c can start on such a key: one that has no tokens, has
// not been confirmed by a majority or a replica, and lasts for up to patience
// whatever c's lease is. A negative Turn asks for a call at every grant, so it rules this out.
func (s *step) mayInherit(c *Claim, patience time.Duration) bool {
	return s.cfg.Turn >= 0 && s.cfg.Recheck >= s.cfg.LeastHeirRecheck && !s.cfg.Redlock && !s.cfg.Replicas &&
		!c.Shared && !c.Fixed && !c.Fenced && c.MinHold == 0 && patience <= c.mostTTL(s.cfg)
}

// offersHeir reports whether to mark the place. It is not worth it if a waiter that the
// next turn could serve has a fixed lease. The key would be too short for that one, so
// the turn would end there, and the process would go to the back to save one round trip.
func (s *step) offersHeir(patience time.Duration) bool {
	heir := !s.held() && s.mayInherit(s.queue.head, patience)
	for c, n := s.queue.head, 0; heir && c != nil && n < lookAhead; c, n = c.next, n+1 {
		heir = !c.Fixed
	}
	return heir
}

// acceptHandover starts a tenure on a message, if that can be believed. If not, the
// message is only a wake: the Acquire that follows takes the key over, and its
// position keeps it first. It runs at every step, since the message may beat the refusal.
// place.handed is the serial that the message named.
//
// The message must name the latest request, and that must be the refusal that still
// stands, which a grant or the last waiter's departure ends. Otherwise:
//  1. The key is written for W, and the message is slow.
//  2. W's waiter gives up, and W's release passes the key to X.
//  3. W has a new caller.
//  4. The message arrives, and W holds beside X.
//
// The lease counts from when that request was sent, and not from the message, which
// may have been slow. Enough of it must be left to check in safely, which is to renew
// the key with the holder's own expiry and note.
func (s *step) inherit() {
	c := s.place.refusal
	if c == nil || s.queue.head == nil || c.Serial != s.place.inheritedSerial || c.Serial != s.conversation.serial {
		return
	}
	key := lease{sent: c.sent, ttl: c.Place.Patience, intendedExpiry: c.sent.add(c.Place.Patience), inherited: true}
	enough := key.deadline().sub(s.now) >= s.cfg.Recheck/2+4*s.conversation.usualRTT
	// The waiter for whom the place was marked may have left, so the head is asked about again.
	if enough && s.mayInherit(s.queue.head, key.ttl) && s.accept(c, key) {
		s.admit(GrantedByRedis)
	}
}
