package lock

import (
	"slices"
	"time"
)

// An Extension is a holder's wish to stay valid for some time. Only a call that is made
// after it can answer it. The key may be long enough by what we know, and yet be gone.
type Extension struct {
	Claim *Claim
	Shell any // the shell's own record of the caller

	at       Instant
	ttl      time.Duration
	lastCall int64 // the number of the latest call made before it came
}

// NewExtension returns c's wish to stay valid for d from now.
func NewExtension(c *Claim, now Instant, d time.Duration) *Extension {
	return &Extension{Claim: c, at: now, ttl: ttlFor(d)}
}

func (s *step) extend(x *Extension) {
	if x.Claim.phase != holding {
		s.emit(Extend{x, x.Claim.whyEnded()})
		return
	}
	x.lastCall, s.tenure.extensions = s.conversation.calls, append(s.tenure.extensions, x)
	s.tenure.endTurn() // the next waiter did not ask for so long a key
}

// answerExtensions fails those that are ready with err, or for nil carries them out.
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
