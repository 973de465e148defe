package manager

import (
	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

func (h *nameHold) unlock() error {
	pending := h.beginUnlock((*actors.Claim).Release)
	return pending.wait(nil)
}

// A pendingUnlock is an Unlock that has ended its hold, but has not waited for Redis yet.
// Unlock has these two halves so that LockAll can begin all its releases before it waits for any.
type pendingUnlock struct {
	// name is the lock's, for the error.
	name string
	// err is what was known with no call to Redis: ErrLost, ErrReleased for a second Unlock, or nil.
	// The outcome of a release takes its place.
	err error
	// claimant is the hold that made the claim, if this Unlock releases the claim. It is nil if
	// another hold still shares the claim, and for a second Unlock.
	claimant *nameHold
	// answer yields the outcome of the release. It is nil if claimant is, and also if the release
	// succeeded at once.
	answer <-chan error
}

// beginUnlock ends h and its context, and does not wait for Redis. If no other hold shares the
// claim any more, it also begins to give the claim up.
//
// release says how to give up a claim that h itself made. It is Claim.Release or Claim.Undo.
func (h *nameHold) beginUnlock(release func(*actors.Claim) <-chan error) (pending pendingUnlock) {
	pending.name = h.name

	h.mu.Lock()
	if h.ended != 0 {
		h.mu.Unlock()
		pending.err = ErrReleased
		return pending
	}
	if h.claim.Ending() == errs.Lost {
		pending.err = ErrLost
		h.endLocked(errs.Lost)
	} else {
		h.endLocked(errs.Released)
	}
	// If holds that re-entered h are still inside it, the last of them to leave finishes h.
	nobodyInside := h.gate.empty()
	h.mu.Unlock()

	if nobodyInside {
		// This is deferred so that it happens even if endContext panics. Ending a context calls
		// methods of its parent, which are the user's code.
		defer func() { pending.claimant, pending.answer = h.finish(release) }()
	}
	h.endContext()
	return pending
}

// endLocked marks h as ended, and wakes the calls that wait at its gate, which then fail.
// The caller has locked h.mu, and calls endContext after it has unlocked that.
func (h *nameHold) endLocked(why errs.Ending) {
	h.ended = why
	if h.signals != nil {
		h.signals.end.cancel(why.Err())
		h.claim.Unbind(&h.signals.end.cancel)
	}
}

// finish is called once h and all the holds that re-entered it are unlocked.
//
// If h re-entered a hold, it now leaves that parent's gate. The parent may have been unlocked
// already, with only h left inside. Then the parent is finished too, and so on outward.
//
// If that reaches the hold which made the claim, finish gives the claim up. It returns that hold,
// and the channel that release returned. Otherwise it returns nil for both.
func (h *nameHold) finish(release func(*actors.Claim) <-chan error) (claimant *nameHold, answer <-chan error) {
	for h.parent != nil {
		parentIsFinished := h.parent.leave(h.mode)
		if !parentIsFinished {
			return nil, nil
		}
		h = h.parent
		// The parent's caller did get to use the lock, even if the inner hold is being undone.
		release = (*actors.Claim).Release
	}
	return h, release(h.claim)
}

// wait waits for the release, if there is one, and returns Unlock's error. It stops waiting when
// limit is closed, and the release then goes on without it. A nil limit is none.
func (p pendingUnlock) wait(limit <-chan struct{}) error {
	if p.claimant == nil {
		return failure("unlock", p.name, p.err)
	}
	p.claimant.recordHoldTime()

	err := p.err
	switch {
	case p.answer == nil: // the release has succeeded already
		err = nil
		p.claimant.claim.Finish()
	case limit == nil:
		err = <-p.answer
		p.claimant.claim.Finish()
	default:
		// Finish is optional, and is left out here, where the answer may stay unread.
		select {
		case err = <-p.answer:
		case <-limit:
		}
	}
	return failure("unlock", p.name, err)
}
