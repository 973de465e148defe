package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// When a hold is valid.
//
// A hold is valid from its Grant until its Deadline, its unlock, or the news that its
// key is gone, whichever comes first. Package actors tells the caller at the Deadline by
// a timer of its own, so that holds whatever the lock or Redis is doing.
//
// A Deadline only ever comes from a request that Redis has confirmed. It lies within
// the caller's own lease and within the key's, each less a margin:
//
//	request sent        Redis runs it                      Deadline   expiry   key expires
//	─────┬────────────────────┬───────────────────────────────┬─────────┬───────────┬────►
//	     └──────────────── validFor(ttl) ─────────────────────┘ margin  │ others may enter
//
// It moves only forward, and only before it has passed; a loss sets it to LongAgo. So a
// lost hold never comes back. A call that fails neither ends a hold nor prolongs it.
//
// Claim.Lease is what a caller asked for, and Claim.expiry is when that ends. Type lease
// is the key's. A tenure is that key with its holders; doc.go has the other words.

// validFor returns how long after its request was sent a key with this expiry
// can be trusted. The margin allows for clocks that run 1% apart, and for timers
// that count whole milliseconds.
func validFor(ttl time.Duration) time.Duration { return ttl - ttl/100 - 2*time.Millisecond }

// ttlFor is the inverse of validFor, rounded up.
func ttlFor(valid time.Duration) time.Duration {
	valid += 3 * time.Millisecond
	return valid + valid/99
}

// A lease is how long a tenure's key can be trusted, by the latest request that Redis
// confirmed. Redis set the expiry some time after that was sent, but does not say when.
type lease struct {
	sent           Instant
	ttl            time.Duration
	intendedExpiry Instant // the expiry that the latest call asked for: earlier by the time that the request queued. Never if the key is far longer.
	inherited      bool    // the key is as a handover left it
}

func leaseOf(c *Call, ttl time.Duration) lease {
	return lease{sent: c.sent, ttl: ttl, intendedExpiry: c.Made.add(ttl)}
}

func (l *lease) deadline() Instant { return l.sent.add(validFor(l.ttl)) }
func (l *lease) expiry() Instant   { return l.sent.add(l.ttl) }

// lag returns the round trip of the grant, while the lease is still the grant's.
func (t *tenure) lag() time.Duration {
	if t.lease.inherited {
		return 0
	}
	return max(t.grantedAt.sub(t.lease.sent), 0)
}

// serves reports whether c can have its lease, and its minimum hold, from the key as
// it is. An inherited key is short, and will do for a lease that is renewed.
//
// A lease is measured up to the key's deadline, and not its expiry. The margin between
// them grows with the key's age, and that of an old key could be all of a short lease.
func (t *tenure) serves(now Instant, c *Claim) bool {
	from := now.add(-t.lag()) // a grant of its own would have lost that too
	if now >= t.lease.deadline() || t.lease.expiry().sub(from) < c.MinHold {
		return false
	}
	if t.lease.inherited && !c.Fixed {
		return true
	}
	return t.lease.deadline().sub(from) >= validFor(c.leastTTL())
}

// leastTTL is the shortest expiry on which a hold may begin: a fixed lease less
// 1%, and a renewed one just as its renewal falls due.
func (r *Request) leastTTL() time.Duration {
	if r.Fixed {
		return r.Lease - r.Lease/100
	}
	return r.Lease - r.Lease/3
}

// mostTTL is the longest expiry on which a hold may stay for a turn. A crash in
// that time blocks the others for so long.
func (r *Request) mostTTL(cfg *Config) time.Duration {
	return max(r.Lease+max(r.Lease, cfg.Lease), r.MinHold)
}

// stretch gives c a lease of ttl that counts from an instant, as far as the key's allows.
func (t *tenure) giveLease(c *Claim, from Instant, ttl time.Duration) {
	c.Deadline = max(c.Deadline, min(from.add(validFor(ttl)), t.lease.deadline()))
	c.expiry = max(c.expiry, min(from.add(ttl), t.lease.expiry()))
}

// prolong is stretch for a hold that has begun.
func (s *step) prolong(c *Claim, from Instant, ttl time.Duration) {
	if old := c.Deadline; s.now < old {
		if s.tenure.giveLease(c, from, ttl); c.Deadline > old {
			s.emit(Prolong{c})
		}
	}
}

// renewed reports whether the watchdog keeps c alive.
func (c *Claim) renewed(now Instant) bool { return (!c.Fixed || c.Unstarted) && now < c.Deadline }

// review is the one walk over all holders. It moves on from those that have outstayed
// their leases, gives the rest what Redis has confirmed, and works out when the
// next lease ends or needs renewing. It runs only at those times, and not at each reply,
// so one more reader costs the same however many there are.
func (s *step) review() {
	t := &s.tenure
	t.bounds = noTenure.bounds
	for c := range t.holders.all {
		if s.now >= c.expiry {
			s.runOut(c)
			continue
		}
		if c.renewed(s.now) {
			s.prolong(c, t.lease.sent, c.Lease)
		}
		t.include(s.now, c)
	}
}

// onKept is told what came of any call that kept the key. The holders get the new lease
// at the next review, which follows as soon as a renewal of theirs is due.
func (s *step) onKept(c *Call) {
	t := &s.tenure
	switch {
	case errs.Deposed(c.Err):
		s.loseAll(false)
	case c.Err != nil:
		if c.Op == store.Renew {
			s.countFailedRenewal(c)
			s.conversation.doubt() // whatever it was made for still stands
		}
		s.answerExtensions(c.Err, func(x *Extension) bool { return errs.Lasting(c.Err) || s.now.sub(x.at) >= s.cfg.Timeout })
	case c.Reply.Outcome == store.Lost:
		s.loseAll(c.Reply.Broken)
	default:
		t.lease = leaseOf(c, c.Keep.TTL)
		s.answerExtensions(nil, func(x *Extension) bool { return x.lastCall < c.number })
		s.updateAlerts(c)
		if c.Reply.Overlong {
			s.onOverlong()
		}
	}
}

// onOverlong asks for a check-in, since the key is longer than anyone asked for, as it is after
// Redis's clock has stepped back. Otherwise it would outlive a dead holder by the whole step.
func (s *step) onOverlong() {
	s.tenure.lease.intendedExpiry = Never
	s.conversation.doubt()
}

// runOut ends a hold whose lease is over. Its own timer told it a margin earlier.
func (s *step) runOut(c *Claim) {
	s.owe(s.minHoldOf(c)) // it stands past the end of a shorter lease
	if c.Fixed {
		s.emit(FixedLeaseRanOut)
	} else {
		s.emit(RenewedLeaseRanOut)
	}
	s.move(c, lost, errs.ErrLost)
}

// loseAll ends a tenure whose key is gone. The debt stays, since a key that was broken
// waits for its holder's release; only a SlowToStop holder leaves it to expire.
//
// A minimum hold ends with a key that an operator has broken, and else stands wherever the
// key still is. One Redlock server that has it is enough, if the others have restarted.
func (s *step) loseAll(broken bool) {
	for c := range s.tenure.holders.all {
		if !broken {
			s.owe(s.minHoldOf(c))
		}
		s.emit(KeyRemoved)
		s.move(c, lost, errs.ErrLost)
		if c.SlowToStop {
			s.forgive(errs.ErrLost)
		}
	}
	s.tenure = noTenure
}
