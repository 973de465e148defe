package manager

import (
	"cmp"
	"container/list"
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
)

// reenter returns a new hold inside one of name that ctx carries. outer is the innermost hold
// in ctx. If there is none to re-enter, it returns neither a hold nor an error, and the caller
// must queue.
//
// It picks the innermost hold of the name. If that one has been released, it goes on to the hold
// that this had re-entered, and so on. To queue instead could be a deadlock:
//
//  1. An inner Do starts a goroutine with context.WithoutCancel, and returns.
//  2. The outer function waits for that goroutine.
//  3. The goroutine's Do waits for the outer hold.
func (m *Manager) reenter(ctx context.Context, outer carrier, name string, o *options) (*nameHold, error) {
	for parent := find(outer, m, name); parent != nil; parent = parent.parent {
		err := parent.enter(ctx, o)
		if err == nil {
			return parent.inside(ctx, outer, o), nil
		}
		if !errors.Is(err, ErrReleased) {
			return nil, m.withContextError(ctx, err)
		}
	}
	return nil, nil
}

// stillHeld reports whether h, or a hold that it re-entered, is valid. It is false for a nil h.
func (h *nameHold) stillHeld() bool {
	for ; h != nil; h = h.parent {
		if h.state() == nil {
			return true
		}
	}
	return false
}

// inside returns the hold of a call that has passed h's gate. It shares h's claim.
func (h *nameHold) inside(ctx context.Context, outer carrier, o *options) *nameHold {
	inner := &nameHold{manager: h.manager, name: h.name, mode: o.mode(), claim: h.claim, parent: h}
	inner.caller, inner.outer = o.holdParent(ctx, outer)
	inner.public.of = inner
	return inner
}

// enter takes a call through h's gate, and waits there if it must. After nil the call counts as
// inside h, until leave is called for it.
//
// enter calls the methods of ctx only before it goes to the gate. A panic in one of them later
// would leave the call in the gate for good.
func (h *nameHold) enter(ctx context.Context, o *options) error {
	done := ctx.Done()
	cancelled := ctx.Err()
	if errors.Is(context.Cause(ctx), ErrClosed) {
		// Close ends the hold's context, but lets the holder finish its work, which may re-enter.
		cancelled = nil
	}
	queued, err := h.arriveAtGate(o, done, cancelled)
	if queued == nil {
		return err
	}
	return h.waitAtGate(queued, o, done)
}

// arriveAtGate does one of three things with a call. It lets it in, and returns nil for both. It
// rejects it, and returns why. Or it queues it, and returns its element of the gate's queue.
//
// done and cancelled are the Done and Err of the call's context.
func (h *nameHold) arriveAtGate(o *options, done <-chan struct{}, cancelled error) (queued *list.Element, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	want := o.mode()
	err = cmp.Or(h.stateLocked(), cancelled, h.mode.covers(want))
	if err != nil {
		return nil, err
	}
	if o.Fenced && !h.claim.Fenced {
		return nil, errs.Invalidf("WithFence inside a hold that has no token")
	}
	if h.gate == nil {
		h.gate = &gate{whole: h.mode}
	}
	h.gate.ended = done
	if o.detached {
		h.gate.ended = nil // a detached hold is meant to outlive its caller's context
	}

	entered := h.gate.tryEnter(want)
	if entered {
		return nil, nil
	}
	if o.Try {
		return nil, h.takenInside()
	}
	return h.gate.join(want), nil
}

// waitAtGate waits until a queued call is admitted, and then returns nil. If the wait ends first,
// it takes the call out of the queue, and returns why. done is that of the call's context.
func (h *nameHold) waitAtGate(queued *list.Element, o *options, done <-chan struct{}) error {
	// No actor knows of this waiter, and it has no hold yet. So a blank hold stands for it.
	doneWaiting := h.manager.stuck.waitsFor(new(nameHold), h.name)
	defer doneWaiting()

	admitted := queued.Value.(entrant).admitted
	// The call's context may not end with h, since context.WithoutCancel can cut it off.
	holdEnd := h.ensureSignals().end
	select {
	case <-admitted:
		return nil
	case <-h.manager.waitEnd(o):
	case <-holdEnd.Done():
	case <-done:
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if isClosed(admitted) {
		return nil // it was admitted just as its wait ended, and already counts as inside
	}
	h.gate.waiting.Remove(queued)
	h.admitLocked() // the calls behind it may fit now
	// The end of the hold also ends the call's context, as a rule. So if the hold has ended, or
	// the manager has closed, that is the true reason.
	return cmp.Or(h.stateLocked(), context.Cause(holdEnd), h.takenInside())
}

// leave lets a hold with the given mode out of h's gate. It reports whether h has been unlocked
// and now has nobody inside, in which case the caller must finish h.
func (h *nameHold) leave(inner mode) (finished bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gate.leave(inner)
	h.admitLocked()
	return h.ended != 0 && h.gate.empty()
}

// admitLocked lets in the calls that wait at h's gate and now fit, unless h has ended.
// The caller has locked h.mu.
func (h *nameHold) admitLocked() {
	if h.stateLocked() == nil {
		h.gate.admit()
	}
}
