package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A holdback is the store's word that it will not send some calls yet. It sends no Acquire to a
// server that has just restarted, and next to nothing to one that is being replaced.
//
// That is no setback: nobody is rejected, not even a try. And an Acquire that is held back
// delays no other call, so the release that it would have made is made without it.
type holdback struct {
	// why is the latest reason that the store has given, or nil. It is stale once both instants have passed.
	why error
	// asksAt is the earliest time for another Acquire.
	asksAt Instant
	// othersAt is the earliest time for any other call.
	othersAt Instant
}

func (h *holdback) lasts(now Instant) bool { return now < max(h.asksAt, h.othersAt) }

// onHeldBack takes a call that the store has given back, to be made again after wait.
func (s *step) onHeldBack(c *Call, wait time.Duration) {
	h := &s.holdback
	h.why = c.Err
	if c.Op == store.Acquire {
		h.asksAt = s.now.add(wait)
	} else {
		h.othersAt = s.now.add(wait)
	}
	s.recordDebt(c) // the store may have sent it once already
	if c.Op == store.Renew && s.held() {
		s.conversation.doubt() // the reason for the renewal still stands
		s.answerExtensions(c.Err, s.hasTimedOut)
	}
}
