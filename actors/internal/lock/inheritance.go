package lock

import "time"

// When it is safe to hold a key that another process has handed over.
//
// A release normally wakes the first process in the queue, which then asks for the lock. That
// process can instead mark its place, and so become an heir. The release then writes the key for
// it, and its message says so. That saves a round trip in which nobody works.
//
// This file has the heir's side. The releaser's is pass_on in scripts/inheritance.lua. For the usual
// release, plain.lua deletes the key, and pass in busy.lua does the same as pass_on more cheaply.
//
// The heir holds on the strength of a message, and no reply has said "granted". It is safe because:
//
//  1. The last holder has stopped. Its hold ended before its release was made: see unlock.go.
//  2. Nobody gets in between. One script frees the key and writes it again. It writes the heir's
//     name, and the serial of the Acquire that marked the place.
//  3. The heir knows how long the key lasts. The key's expiry is that of the place, and the heir
//     chose that itself, as the patience of that same Acquire. So the heir counts from when it
//     first sent the Acquire, however slow the message was. If a place is ever shortened, it
//     also loses its mark (cut_places in queue.lua) or gets an older serial (join, in the same file).
//  4. The heir has not given the key up since. Only an Acquire or a Release of its own could, and
//     inherit believes no message once either has been made.
//  5. No late copy of an earlier request can remove the key, since none touches a higher serial.
//
// A message that is lost, late or not believed does no harm. The process asks at once or at its next
// recheck, and that Acquire replaces the key that was written for it. A dead heir keeps the others
// out no longer than its place would have.

// inheritsKeys reports whether the settings let the process be an heir.
func (cfg *Config) inheritsKeys() bool {
	switch {
	case cfg.Turn < 0:
		return false // the user wants every grant to come from a call
	case cfg.Redlock || cfg.Replicas:
		return false // no majority and no replica would have confirmed the key
	}
	return cfg.Recheck >= cfg.LeastHeirRecheck
}

// mayInherit reports whether c can start on an inherited key. That is exclusive and has no fencing
// tokens. It lasts for up to patience, whatever c has asked for, so c must be able to renew it.
func (s *step) mayInherit(c *Claim, patience time.Duration) bool {
	if !s.cfg.inheritsKeys() || c.Shared || c.Fenced || c.Fixed || c.MinHold > 0 {
		return false
	}
	return patience <= c.mostTTL(s.cfg)
}

// offersHeir reports whether to mark the place. It is not worth it if a waiter that the
// next turn could serve has a fixed lease. The key would be too short for that one, so
// the turn would end there, and the process would go to the back to save one round trip.
func (s *step) offersHeir(patience time.Duration) bool {
	if s.held() || !s.mayInherit(s.queue.head, patience) {
		return false
	}
	c := s.queue.head
	for n := 0; c != nil && n < lookAhead; n++ {
		if c.Fixed {
			return false
		}
		c = c.next
	}
	return true
}

// inherit starts a tenure on a message, if that can be believed. If not, the message is only a
// wake: the Acquire that follows takes the key over, and its position keeps it first.
//
// It runs at every step, since the message may come before the reply that says "refused".
func (s *step) inherit() {
	// No Release may have followed the refusal. Otherwise:
	//  1. The key is written for W, and the message is slow.
	//  2. W's waiter gives up, and W's release passes the key to X.
	//  3. W has a new caller.
	//  4. The message arrives, and W holds beside X.
	//
	// A Release has the same serial as the Acquire before it, so serials cannot show this. But a
	// refused process holds nothing and owes no key, so it releases only when its last waiter has
	// left. In that same step, tendPlace forgets the refusal.
	c := s.place.refusal
	if c == nil || s.queue.head == nil {
		return
	}
	// The message must name the refused Acquire, and no other may have followed it. A later one
	// has a higher serial, and clears whatever the process has under a lower one.
	if c.Serial != s.place.inheritedSerial || c.Serial != s.conversation.serial {
		return
	}
	// So no call is in flight now. checkInvariants has that too.

	key := lease{
		sent:           c.sent,
		ttl:            c.Place.Patience,
		intendedExpiry: c.sent.add(c.Place.Patience),
		inherited:      true,
	}
	// The key is short, so enough of it must be left for the holder's first renewal to land.
	if key.deadline().sub(s.now) < s.cfg.Recheck/2+4*s.conversation.usualRTT {
		return
	}
	// The waiter for whom the place was marked may have left, so the present head is looked at again.
	if !s.mayInherit(s.queue.head, key.ttl) {
		return
	}
	if s.accept(c, key) {
		s.admit(GrantedByRedis)
	}
}
