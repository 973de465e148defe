package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A holdback is the store's word that the server is not ready for some calls. It takes no new
// lock just after a restart, and is sent next to nothing while it is being replaced.
//
// That is no setback: nobody is turned away, not even a try. And an Acquire that is held back
// delays no other call, so the release that it would have made is made without it.
type holdback struct {
	why      error   // the latest that was given
	asksAt   Instant // no Acquire is made before then
	othersAt Instant // nor any other call before then
}

func (h *holdback) lasts(now Instant) bool { return now < max(h.asksAt, h.othersAt) }

func (s *step) onHeldBack(c *Call, wait time.Duration) {
	h := &s.holdback
	h.why = c.Err
	if c.Op == store.Acquire {
		h.asksAt = s.now.add(wait)
	} else {
		h.othersAt = s.now.add(wait)
	}
	s.recordDebt(c) // an earlier copy may have run
	if c.Op == store.Renew && s.held() {
		s.conversation.doubt() // whatever it was made for still stands
		s.answerExtensions(c.Err, func(x *Extension) bool { return s.now.sub(x.at) >= s.cfg.Timeout })
	}
}
