package manager

import (
	"cmp"
	"container/list"
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
)

// reenter returns a hold inside the one of that name that ctx carries. If there
// is none, or it has been released, it returns neither a hold nor an error, and
// the caller must queue.
func (m *Manager) reenter(ctx context.Context, outer carrier, name string, o *options) (*single, error) {
	parent := find(outer, m, name)
	if parent == nil {
		return nil, nil
	}
	switch err := parent.enter(ctx, o); {
	case errors.Is(err, ErrReleased):
		return nil, nil
	case err != nil:
		return nil, m.withContextError(ctx, err)
	}
	h := &single{manager: m, name: name, mode: o.mode(), claim: parent.claim, parent: parent}
	h.caller, h.outer = o.lineage(ctx, outer)
	h.front.of = h
	return h, nil
}

// enter passes h's gate. It calls ctx only before that, in case ctx panics.
func (h *single) enter(ctx context.Context, o *options) error {
	// Close ends the hold's context, but lets the holder finish its work.
	done, cancelled := ctx.Done(), ctx.Err()
	if errors.Is(context.Cause(ctx), ErrClosed) {
		cancelled = nil
	}
	place, err := h.approach(o, done, cancelled)
	if place == nil {
		return err
	}
	defer h.manager.roster.waitsFor(new(single), h.name)()
	admitted, end := place.Value.(entrant).admitted, h.keepVigil().end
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

// approach lets a call in, refuses it, or else returns its place in the queue.
func (h *single) approach(o *options, done <-chan struct{}, cancelled error) (*list.Element, error) {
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
func (h *single) leave(inner mode) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gate.leave(inner)
	h.admitLocked()
	return h.ended != 0 && h.gate.empty()
}

func (h *single) admitLocked() {
	if h.stateLocked() == nil {
		h.gate.admit()
	}
}
