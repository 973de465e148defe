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
// A Deadline always counts from a request that Redis has answered: the grant, a renewal, or for an
// heir the Acquire that marked its place (see inheritance.go). It lies within the caller's own
// lease and within the key's, each less a margin:
//
//	request sent        Redis runs it                      Deadline   expiry   key expires
//	─────┬────────────────────┬───────────────────────────────┬─────────┬───────────┬────►
//	     └──────────────── validFor(ttl) ─────────────────────┘ margin  │ others may enter
//
// It moves only forward, and only before it has passed; a loss sets it to LongAgo. So a
// lost hold never comes back. A call that fails neither ends a hold nor prolongs it.
//
// There are two leases. A holder's is Claim.Lease, which ends at Claim.expiry. The key's is the
// type lease. They differ because one key serves many holders: tenure.go has an example.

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
	// sent is when that request was written, or a little before.
	sent Instant
	// ttl is how long the key lasts at least, from sent.
	ttl time.Duration
	// intendedExpiry is the expiry that the latest call has asked for, answered or not. It says
	// whether the key is longer than its holders need, and no hold's validity rests on it. It is
	// Never once Redis has said that the key is far longer than was asked.
	intendedExpiry Instant
	// inherited says that the key is still as another process's release wrote it. It then has
	// the short life of a place in the queue: see inheritance.go.
	inherited bool
}

func leaseOf(c *Call, ttl time.Duration) lease {
	return lease{sent: c.sent, ttl: ttl, intendedExpiry: c.Made.add(ttl)}
}

// deadline returns until when the key can be trusted.
func (l *lease) deadline() Instant { return l.sent.add(validFor(l.ttl)) }

// expiry returns when the key expires at the earliest, if Redis's clock keeps time with ours.
func (l *lease) expiry() Instant { return l.sent.add(l.ttl) }

// lag returns how much of the key's time its grant spent on the way, which is a round trip.
// It is 0 for an inherited key, and once the key has been renewed.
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
	if now >= t.lease.deadline() {
		return false
	}
	// The lag is not held against the key, since a grant of c's own would have lost as much.
	from := now.add(-t.lag())
	if t.lease.expiry().sub(from) < c.MinHold {
		return false
	}
	if t.lease.inherited && !c.Fixed {
		return true
	}
	return t.lease.deadline().sub(from) >= validFor(c.leastTTL())
}

// renewalPeriod returns how often a lease is renewed: three times in its length. So when a renewal
// falls due, two thirds of the lease are left in which to get it through. tenure.include plans it.
func renewalPeriod(lease time.Duration) time.Duration { return lease / 3 }

// leastTTL is the shortest key on which a hold may begin. A fixed lease needs 99% of its time.
// A renewed one needs what it has left when any renewal falls due, since it can then be renewed at once.
func (r *Request) leastTTL() time.Duration {
	if r.Fixed {
		return r.Lease - r.Lease/100
	}
	return r.Lease - renewalPeriod(r.Lease)
}

// mostTTL is the longest key on which a hold may stay for a turn without checking in. If the
// process crashes in that turn, the others wait for so long.
func (r *Request) mostTTL(cfg *Config) time.Duration {
	return max(r.Lease+max(r.Lease, cfg.Lease), r.MinHold)
}

// giveLease gives c a lease of ttl that counts from an instant, as far as the key's lease allows.
// It never shortens what c has.
func (t *tenure) giveLease(c *Claim, from Instant, ttl time.Duration) {
	deadline := min(from.add(validFor(ttl)), t.lease.deadline())
	expiry := min(from.add(ttl), t.lease.expiry())
	c.Deadline = max(c.Deadline, deadline)
	c.expiry = max(c.expiry, expiry)
}

// prolong is giveLease for a hold that has begun. One whose deadline has passed stays lost.
func (s *step) prolong(c *Claim, from Instant, ttl time.Duration) {
	old := c.Deadline
	if s.now >= old {
		return
	}
	s.tenure.giveLease(c, from, ttl)
	if c.Deadline > old {
		s.emit(Prolong{c})
	}
}

// renewed reports whether the watchdog keeps c alive.
func (c *Claim) renewed(now Instant) bool { return (!c.Fixed || c.Unstarted) && now < c.Deadline }

// review is the one walk over all holders. It ends the holds whose leases are over, gives the
// rest the time that Redis has confirmed, and works out when the next lease ends or needs
// renewing. It runs only at those times, and not at each reply, so one more reader costs the
// same however many there are.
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
	case errs.Deposed(c.Err): // the server may no longer be the primary, so its key proves nothing
		s.loseAll(false)
	case c.Err != nil:
		if c.Op == store.Renew {
			s.countFailedRenewal(c)
			s.conversation.doubt() // the reason for the renewal still stands
		}
		s.answerExtensions(c.Err, func(x *Extension) bool { return errs.Lasting(c.Err) || s.hasTimedOut(x) })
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

// runOut ends a hold whose lease is over. Its caller was told at its Deadline, a margin earlier.
func (s *step) runOut(c *Claim) {
	s.owe(s.minHoldOf(c)) // a minimum hold stands even if it is longer than the lease
	if c.Fixed {
		s.emit(FixedLeaseRanOut)
	} else {
		s.emit(RenewedLeaseRanOut)
	}
	s.move(c, lost, errs.ErrLost)
}

// loseAll ends a tenure whose key is gone, or has been broken by an operator.
//
// The debt stays, since a broken key keeps the others out until its holder releases it. Only a
// SlowToStop holder does not release, and leaves the key to expire.
//
// An operator's break ends a minimum hold too. After any other loss, the minimum hold is still
// written wherever the key is left. On Redlock that may be one server, if the others have restarted.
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
