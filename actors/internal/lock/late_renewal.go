package lock

import (
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var errLateRenewal = &errs.Fault{Err: errors.New("no reply in time")}

// noteLateRenewal reports a renewal that has had no reply for Timeout, and returns when to look again.
//
// The store waits for that reply for as long as the hold lasts, since a late one still saves the
// hold. But operators should hear of the trouble sooner, and so should callers of Extend.
func (s *step) noteLateRenewal() Instant {
	c := s.conversation.call
	if c == nil || c.Op != store.Renew {
		return Never
	}
	if lateAt := c.Made.add(s.cfg.Timeout); s.now < lateAt {
		return lateAt
	}
	s.countFailedRenewal(c)
	s.answerExtensions(errLateRenewal, s.hasTimedOut)
	if waiting := s.tenure.extensions; len(waiting) > 0 {
		return waiting[0].at.add(s.cfg.Timeout)
	}
	return Never
}

// countIfLate counts a renewal whose reply has come after Timeout. As a rule noteLateRenewal has done
// so. But in a process that is short of CPU, the reply may be handled before the alarm that was due first.
func (s *step) countIfLate(c *Call) {
	if c.Op == store.Renew && s.now.sub(c.Made) >= s.cfg.Timeout {
		s.countFailedRenewal(c)
	}
}

// countFailedRenewal counts c once, even if it is first late and then fails.
func (s *step) countFailedRenewal(c *Call) {
	if !c.counted {
		c.counted = true
		s.emit(RenewalFailed)
	}
}
