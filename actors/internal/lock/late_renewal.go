package lock

import (
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var errLateRenewal = &errs.Fault{Err: errors.New("no reply in time")}

// noteLateRenewal returns when to look again. The store waits for a renewal's reply for as long
// as the hold lasts. Operators hear of the trouble after Timeout, and so do callers of Extend.
func (s *step) noteLateRenewal() Instant {
	c := s.conversation.call
	if c == nil || c.Op != store.Renew {
		return Never
	}
	if lateAt := c.Made.add(s.cfg.Timeout); s.now < lateAt {
		return lateAt
	}
	s.countFailedRenewal(c)
	s.answerExtensions(errLateRenewal, func(x *Extension) bool { return s.now.sub(x.at) >= s.cfg.Timeout })
	if waiting := s.tenure.extensions; len(waiting) > 0 {
		return waiting[0].at.add(s.cfg.Timeout)
	}
	return Never
}

func (s *step) countFailedRenewal(c *Call) {
	if !c.counted {
		c.counted = true
		s.emit(RenewalFailed)
	}
}
