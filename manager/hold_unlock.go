package manager

import (
	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

func (h *nameHold) unlock() error { return h.beginUnlock((*actors.Claim).Release).wait(nil) }

// A pendingUnlock is an Unlock that has begun.
type pendingUnlock struct {
	name   string
	err    error
	owner  *nameHold    // of the claim, if that is being released
	answer <-chan error // to the release
}

// beginUnlock ends h without waiting. release says how to give up a claim that h made.
func (h *nameHold) beginUnlock(release func(*actors.Claim) <-chan error) (d pendingUnlock) {
	h.mu.Lock()
	if h.ended != 0 {
		h.mu.Unlock()
		return pendingUnlock{name: h.name, err: ErrReleased}
	}
	if d.name = h.name; h.claim.Ending() == errs.Lost {
		d.err = ErrLost
		h.endLocked(errs.Lost)
	} else {
		h.endLocked(errs.Released)
	}
	last := h.gate.empty()
	h.mu.Unlock()

	if last {
		// Deferred, because ending a context calls methods of its parent, which may panic.
		defer func() { d.owner, d.answer = h.finish(release) }()
	}
	h.endContext()
	return d
}

// endLocked also turns away the calls that wait to re-enter h.
func (h *nameHold) endLocked(why errs.Ending) {
	h.ended = why
	if h.signals != nil {
		h.signals.end.cancel(why.Err())
		h.claim.Unbind(&h.signals.end.cancel)
	}
}

// finish follows when h and all that re-entered it are unlocked. If that ends
// the last use of the claim, it returns the hold that made it, and the release.
func (h *nameHold) finish(release func(*actors.Claim) <-chan error) (*nameHold, <-chan error) {
	for ; h.parent != nil; h = h.parent {
		if !h.parent.leave(h.mode) {
			return nil, nil
		}
		release = (*actors.Claim).Release // the parent was used, whatever became of h
	}
	return h, release(h.claim)
}

// wait returns what Unlock does, or nil if limit is closed first.
func (d pendingUnlock) wait(limit <-chan struct{}) error {
	if d.owner != nil {
		d.owner.recordHoldTime()
		if limit == nil || d.answer == nil {
			if d.err = nil; d.answer != nil {
				d.err = <-d.answer
			}
			d.owner.claim.Finish()
		} else {
			select {
			case d.err = <-d.answer:
			case <-limit:
			}
		}
	}
	return failure("unlock", d.name, d.err)
}
