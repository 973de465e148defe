package manager

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// An attempt is a hold that its caller does not have yet.
//
// The user's code runs during one: a context's methods, a tracer, a meter. Any
// of it may panic or end the goroutine. So whoever begins an attempt defers its
// abandon, and calls keep only when none of that code is left to run.
type attempt struct {
	hold   *nameHold // nil if there is nothing to give back
	queued bool      // its claim has not been answered
}

// queue joins the queue of a name, and does not wait.
func (m *Manager) joinQueue(ctx context.Context, outer carrier, name string, o *options) (attempt, error) {
	if ctx.Err() != nil {
		return attempt{}, m.contextError(ctx)
	}
	h := &nameHoldWithClaim{nameHold: nameHold{manager: m, name: name, mode: o.mode(), detached: o.detached}}
	h.caller, h.outer = o.holdParent(ctx, outer)
	h.public.of, h.claim, h.own.Request = &h.nameHold, &h.own, o.Request
	h.callerDone, h.own.Reporter = h.caller.Done(), &h.nameHold
	if err := m.actors.Claim(m.cfg.Prefix+name, h.claim); err != nil {
		return attempt{}, err
	}
	m.stuck.arm()
	return attempt{hold: &h.nameHold, queued: true}, nil
}

// await returns nil if the lock is granted before done is closed or timeUp yields.
func (a *attempt) await(done <-chan struct{}, timeUp <-chan time.Time) (err error) {
	claim := a.hold.claim
	select {
	case err = <-claim.Answer():
	case <-timeUp:
		err = claim.Withdraw() // a grant that just made it is kept
	case <-done:
		err = claim.Withdraw()
	}
	return a.answered(err)
}

// answered is told of the claim's answer, and returns it as the caller is to read it.
func (a *attempt) answered(answer error) error {
	h := a.hold
	if a.queued = false; answer == nil {
		return nil
	}
	a.hold = nil
	return h.manager.describeRefusal(h.name, answer)
}

// unlessEnded returns what to make of an attempt's answer, given its context. It
// is the one place where an actor's grant meets a cancellation: it becomes an
// error, so the attempt is abandoned.
func (m *Manager) unlessEnded(ctx context.Context, answer error) error {
	switch {
	case ctx.Err() == nil:
		return answer
	case answer == nil:
		return m.contextError(ctx)
	case errors.Is(answer, actors.ErrNoAnswer) && errors.Is(ctx.Err(), context.Canceled):
		return m.contextError(ctx) // Redis was given no deadline to miss
	}
	return m.withContextError(ctx, answer)
}

func (a *attempt) keep() (h *nameHold) {
	h, a.hold = a.hold, nil
	return h
}

// abandon gives back whatever the attempt has, and does not wait for Redis. If
// that takes a release, it returns the channel of its answer.
func (a *attempt) abandon() <-chan error {
	if a.queued {
		_ = a.answered(a.hold.claim.Withdraw())
	}
	if h := a.keep(); h != nil {
		return h.beginUnlock((*actors.Claim).Undo).answer
	}
	return nil
}
