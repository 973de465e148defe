package manager

import (
	"cmp"
	"container/list"
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
)

// reenter returns a hold inside the innermost one of that name that ctx carries, and
// that has not been released. If there is none, it returns neither a hold nor an error,
// and the caller must queue.
//
// To queue behind a released hold's parent would be a deadlock:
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

// stillHeld reports whether h, or a hold that it re-entered, is valid. A nil h is not.
func (h *nameHold) stillHeld() bool {
	for ; h != nil; h = h.parent {
		if h.state() == nil {
			return true
		}
	}
	return false
}

// inside returns the hold of a call that has passed h's gate.
func (h *nameHold) inside(ctx context.Context, outer carrier, o *options) *nameHold {
	inner := &nameHold{manager: h.manager, name: h.name, mode: o.mode(), claim: h.claim, parent: h}
	inner.caller, inner.outer = o.holdParent(ctx, outer)
	inner.public.of = inner
	return inner
}

// enter passes h's gate. It calls ctx only before that, in case ctx panics.
func (h *nameHold) enter(ctx context.Context, o *options) error {
	// Close ends the hold's context, but lets the holder finish its work.
	done, cancelled := ctx.Done(), ctx.Err()
	if errors.Is(context.Cause(ctx), ErrClosed) {
		cancelled = nil
	}
	place, err := h.arriveAtGate(o, done, cancelled)
	if place == nil {
		return err
	}
	defer h.manager.stuck.waitsFor(new(nameHold), h.name)()
	admitted, end := place.Value.(entrant).admitted, h.ensureSignals().end
	select {
	case <-admitted:
		return nil
	case <-h.manager.waitEnd(o):
	case <-end.Done(): // ctx may have been cut off from that by context.WithoutCancel
	case <-done:
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if isClosed(admitted) {
		return nil
	}
	h.gate.waiting.Remove(place)
	h.admitLocked() // those behind it may fit
	// Of two reasons that came together, the end of the hold is the true one.
	return cmp.Or(h.stateLocked(), context.Cause(end), h.takenInside())
}

// arriveAtGate lets a call in, refuses it, or else returns its place in the queue.
func (h *nameHold) arriveAtGate(o *options, done <-chan struct{}, cancelled error) (*list.Element, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	want := o.mode()
	if err := cmp.Or(h.stateLocked(), cancelled, h.mode.covers(want)); err != nil {
		return nil, err
	}
	if o.Fenced && !h.claim.Fenced {
		return nil, errs.Invalidf("WithFence inside a hold that has no token")
	}
	if h.gate == nil {
		h.gate = &gate{whole: h.mode}
	}
	if h.gate.ended = done; o.detached {
		h.gate.ended = nil
	}
	switch {
	case h.gate.tryEnter(want):
		return nil, nil
	case o.Try:
		return nil, h.takenInside()
	}
	return h.gate.join(want), nil
}

// leave lets a hold out of h, and reports whether the caller must finish h.
func (h *nameHold) leave(inner mode) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gate.leave(inner)
	h.admitLocked()
	return h.ended != 0 && h.gate.empty()
}

func (h *nameHold) admitLocked() {
	if h.stateLocked() == nil {
		h.gate.admit()
	}
}
