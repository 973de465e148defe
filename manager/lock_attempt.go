package manager

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// An attempt is a hold that has not been returned to its caller yet. Its claim may still wait, or
// may have been granted. The zero attempt has nothing.
//
// The user's code runs during an attempt: a context's methods, a tracer, a meter. Any of that may
// panic or end the goroutine, and nobody would then unlock the hold. So whoever begins an attempt
// defers abandon, and calls keep only when none of the user's code is left to run.
type attempt struct {
	// hold is what abandon must give back. It is nil once the claim has failed, and after keep.
	hold *nameHold
	// queued says that the claim's answer has not been read yet. While it is set, hold is not nil.
	queued bool
}

// joinQueue makes a claim on name and sends it to the name's actor. It does not wait for the answer.
func (m *Manager) joinQueue(ctx context.Context, outer carrier, name string, o *options) (attempt, error) {
	if ctx.Err() != nil {
		return attempt{}, m.contextError(ctx)
	}
	h := m.newClaimingHold(ctx, outer, name, o)
	if err := m.actors.Claim(m.cfg.Prefix+name, h.claim); err != nil {
		return attempt{}, err
	}
	m.stuck.arm()
	return attempt{hold: h, queued: true}, nil
}

// newClaimingHold returns a hold with a claim of its own, which no actor knows of yet.
func (m *Manager) newClaimingHold(ctx context.Context, outer carrier, name string, o *options) *nameHold {
	both := &nameHoldWithClaim{
		nameHold: nameHold{manager: m, name: name, mode: o.mode(), detached: o.detached},
	}
	h := &both.nameHold
	h.public.of = h
	h.caller, h.outer = o.holdParent(ctx, outer)
	h.callerDone = h.caller.Done()
	h.claim = &both.own
	h.claim.Request = o.Request
	h.claim.Reporter = h
	return h
}

// await waits for the claim's answer, and returns nil if the lock is granted. If done is closed
// or timeUp yields first, it withdraws the claim. A grant that came just before the withdrawal
// still counts.
func (a *attempt) await(done <-chan struct{}, timeUp <-chan time.Time) error {
	claim := a.hold.claim
	var answer error
	select {
	case answer = <-claim.Answer():
	case <-timeUp:
		answer = claim.Withdraw()
	case <-done:
		answer = claim.Withdraw()
	}
	return a.answered(answer)
}

// answered records the claim's answer, which is nil for a grant. It returns that answer in the
// form that the caller is to see.
func (a *attempt) answered(answer error) error {
	a.queued = false
	if answer == nil {
		return nil
	}
	h := a.hold
	a.hold = nil // a claim that failed leaves nothing to give back
	return h.manager.describeTaken(h.name, answer)
}

// unlessEnded returns an attempt's answer as it is, unless ctx has ended. In that case it returns
// an error that matches the context's.
//
// This is the one place where an actor's grant meets a cancellation. The grant becomes an error,
// so the attempt is not kept, and abandon gives the lock back.
func (m *Manager) unlessEnded(ctx context.Context, answer error) error {
	switch {
	case ctx.Err() == nil:
		return answer
	case answer == nil:
		return m.contextError(ctx)
	case errors.Is(answer, actors.ErrNoAnswer) && errors.Is(ctx.Err(), context.Canceled):
		// The caller gave up, which may happen at any moment. Redis has missed no deadline,
		// so the error does not blame it.
		return m.contextError(ctx)
	}
	return m.withContextError(ctx, answer)
}

// keep takes the hold out of the attempt, so that abandon leaves it alone. It returns nil if
// there is none.
func (a *attempt) keep() *nameHold {
	h := a.hold
	a.hold = nil
	return h
}

// abandon gives back whatever the attempt has: it withdraws a claim that waits, and undoes a hold
// that was granted. It does not wait for Redis. If it has begun a release, it returns the channel
// that yields the outcome, and otherwise nil.
func (a *attempt) abandon() <-chan error {
	if a.queued {
		answer := a.hold.claim.Withdraw()
		_ = a.answered(answer) // if the grant came first, the hold stays, and is undone below
	}
	h := a.keep()
	if h == nil {
		return nil
	}
	pending := h.beginUnlock((*actors.Claim).Undo)
	return pending.answer
}
