package lock

import (
	"slices"
	"time"
)

// An Extension is a holder's wish to stay valid for some time. Only a call that is made
// after it can answer it. The key may be long enough by what we know, and yet be gone.
type Extension struct {
	// Claim is the holder's.
	Claim *Claim
	// Shell is the shell's own record of the caller. The lock never looks at it.
	Shell any

	// at is when the holder asked.
	at Instant
	// ttl is how long the key must last from then, margin included.
	ttl time.Duration
	// lastCall is the number of the latest call made before the lock heard of the wish.
	lastCall int64
}

// NewExtension returns c's wish to stay valid for d from now.
func NewExtension(c *Claim, now Instant, d time.Duration) *Extension {
	return &Extension{Claim: c, at: now, ttl: ttlFor(d)}
}

// extend takes a wish. A renewal is then due at once, and its reply answers the wish.
func (s *step) extend(x *Extension) {
	if x.Claim.phase != holding {
		s.emit(Extend{x, x.Claim.whyEnded()})
		return
	}
	x.lastCall = s.conversation.calls
	s.tenure.extensions = append(s.tenure.extensions, x)
	s.tenure.endTurn() // the next waiter did not ask for so long a key
}

// hasTimedOut reports whether the holder has waited for its answer as long as it should.
func (s *step) hasTimedOut(x *Extension) bool { return s.now.sub(x.at) >= s.cfg.Timeout }

// answerExtensions answers those for which ready is true. If err is nil it gives them their time,
// and otherwise they fail with err.
func (s *step) answerExtensions(err error, ready func(*Extension) bool) {
	t := &s.tenure
	t.extensions = slices.DeleteFunc(t.extensions, func(x *Extension) bool {
		if !ready(x) {
			return false
		}
		if err == nil {
			s.prolong(x.Claim, x.at, x.ttl)
			t.include(s.now, x.Claim)
		}
		s.emit(Extend{x, err})
		return true
	})
}
