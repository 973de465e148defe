package manager

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
)

// A single is a hold of one name. It either made a claim, or re-entered a hold
// and shares that one's claim.
//
// Every handoff allocates one, so what few holds need lies behind pointers.
type single struct {
	front    Hold // here, so that it costs no allocation of its own
	manager  *Manager
	name     string
	mode     mode
	warned   bool        // that it seems stuck; only a sweep uses it
	detached bool        // it was taken with WithDetached; only of a hold with a claim of its own
	graced   bool        // it is an exclusive hold of Do's: see grace.go
	ended    errs.Ending // set by Unlock, under mu
	claim    *actors.Claim
	caller   context.Context // as given to Lock, unless it was detached
	outer    carrier         // the innermost hold that caller carries, of any name
	parent   *single         // the hold that this one re-entered
	group    *group          // that this one is a member of
	since    time.Duration   // on the telemetry's clock, if the time held is recorded

	graceEnd time.Duration // since the manager was born; only of a graced hold that re-entered

	callerDone <-chan struct{} // kept, so that the roster's sweep runs none of the user's code

	ctx atomic.Pointer[cancellable] // nil until the context is used; set under mu

	mu    sync.Mutex
	gate  *gate  // nil until a call re-enters
	vigil *vigil // nil until it is needed
}

// A claimant is a single with the claim that it made, in one allocation.
type claimant struct {
	single
	own actors.Claim
}

// hold returns what the caller gets of h, which may be nil.
func (h *single) hold() *Hold {
	if h == nil {
		return nil
	}
	return &h.front
}

func (h *single) lockName() string { return h.name }

func (h *single) fence() int64 { return h.claim.Token() }

func (h *single) err() error { return failure("hold", h.name, h.state()) }

func (h *single) deadline() time.Time {
	if h.state() != nil { // the claim may live on, for another hold that shares it
		return time.Time{}
	}
	return h.claim.ValidUntil()
}

func (h *single) state() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stateLocked()
}

func (h *single) stateLocked() error { return cmp.Or(h.ended, h.claim.Ending()).Err() }

func (h *single) unlock() error { return h.depart((*actors.Claim).Release).wait(nil) }

// A departure is an Unlock that has begun.
type departure struct {
	name   string
	err    error
	owner  *single      // of the claim, if that is being released
	answer <-chan error // to the release
}

// depart ends h without waiting. release says how to give up a claim that h made.
func (h *single) depart(release func(*actors.Claim) <-chan error) (d departure) {
	h.mu.Lock()
	if h.ended != 0 {
		h.mu.Unlock()
		return departure{name: h.name, err: ErrReleased}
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
func (h *single) endLocked(why errs.Ending) {
	h.ended = why
	if h.vigil != nil {
		h.vigil.end.cancel(why.Err())
		h.claim.Unbind(&h.vigil.end.cancel)
	}
}

// finish follows when h and all that re-entered it are unlocked. If that ends
// the last use of the claim, it returns the hold that made it, and the release.
func (h *single) finish(release func(*actors.Claim) <-chan error) (*single, <-chan error) {
	for ; h.parent != nil; h = h.parent {
		if !h.parent.leave(h.mode) {
			return nil, nil
		}
		release = (*actors.Claim).Release // the parent was used, whatever became of h
	}
	return h, release(h.claim)
}

// wait returns what Unlock does, or nil if limit is closed first.
func (d departure) wait(limit <-chan struct{}) error {
	if d.owner != nil {
		d.owner.manager.telemetry.held(d.owner)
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

func (h *single) extend(ctx context.Context, d time.Duration) error { return extendAll(ctx, d, h) }

// extendAll asks for every extension before it waits for any, so that all of
// them cost one round trip, or one timeout.
func extendAll(ctx context.Context, d time.Duration, holds ...*single) (err error) {
	if err := cmp.Or(checkContext(ctx), within("the lease", d, minTime, maxLease)); err != nil {
		return failure("extend", holds[0].name, err)
	}
	answers := make([]<-chan error, len(holds))
	for i, h := range holds {
		if h.state() == nil && ctx.Err() == nil {
			answers[i] = h.claim.Extend(d)
		}
	}
	for i, h := range holds {
		err = worse(err, failure("extend", h.name, h.awaitExtension(ctx, answers[i])))
	}
	return err
}

// awaitExtension takes a nil answer for an extension that was not worth asking for.
func (h *single) awaitExtension(ctx context.Context, answer <-chan error) (err error) {
	if answer == nil {
		if err := h.state(); err != nil {
			return err
		}
		return h.manager.contextError(ctx)
	}
	select {
	case err = <-answer:
		if err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return h.manager.withContextError(ctx, cmp.Or(h.state(), err, ctx.Err()))
}
