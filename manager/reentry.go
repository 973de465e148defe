package manager

import (
	"cmp"
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
)

// holdKey finds a context's innermost hold. The others are reached by Hold.outer.
type holdKey struct{}

func innermost(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// find returns the first hold of name from h outward. A nil m matches any manager.
func (h *Hold) find(m *Manager, name string) *Hold {
	for ; h != nil; h = h.outer {
		if h.name == name && (m == nil || h.manager == m) {
			return h
		}
	}
	return nil
}

// FromContext returns the innermost hold of that name that ctx carries, or nil.
func FromContext(ctx context.Context, name string) *Hold { return innermost(ctx).find(nil, name) }

// Detach returns a context with ctx's values, but without its holds, deadline
// and cancellation. Work that starts from it waits for a lock like anyone else.
func Detach(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), holdKey{}, (*Hold)(nil))
}

// reenter returns a hold inside h. If h has been released it returns neither
// that nor an error, and the caller must queue.
func (h *Hold) reenter(ctx context.Context, o options) (*Hold, error) {
	err := h.passGate(ctx, o)
	if err == nil {
		// Only now: a caller that merely waits must not keep the lock held.
		if err = h.join(); err != nil {
			<-h.gate
		}
	}
	switch {
	case err == nil:
		return &Hold{manager: h.manager, name: h.name, claim: h.claim, caller: ctx, outer: innermost(ctx), parent: h}, nil
	case errors.Is(err, ErrReleased):
		return nil, nil
	}
	return nil, withContextError(ctx, err)
}

// join keeps h from finishing until leave, unless h has ended.
func (h *Hold) join() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := cmp.Or(h.ended, h.claim.Err())
	if err == nil {
		h.inner++
	}
	return err
}

// leave undoes join, and reports whether the caller must finish h.
func (h *Hold) leave() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inner--
	return h.ended != nil && h.inner == 0
}

// passGate waits until no other hold is inside h.
func (h *Hold) passGate(ctx context.Context, o options) error {
	// Close ends the hold's context, but lets the holder finish its work.
	cancelled := ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrClosed)
	switch err := h.state(); {
	case err != nil:
		return err
	case cancelled:
		return ctx.Err()
	case o.Fenced && !h.claim.Fenced:
		return errs.Invalidf("WithFence inside a hold that has no token")
	}
	h.makeGate.Do(func() { h.gate = make(chan struct{}, 1) })
	select {
	case h.gate <- struct{}{}:
		return nil
	default:
	}
	if o.Try {
		return ErrNotAcquired
	}

	// ctx may have been cut off from the hold's end by context.WithoutCancel.
	watch, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	h.claim.Bind(&cancel)
	defer h.claim.Unbind(&cancel)
	select {
	case h.gate <- struct{}{}:
		return nil
	case <-h.manager.waitEnd(o):
	case <-watch.Done():
	case <-ctx.Done():
	}
	// Of two reasons that came together, the end of the hold is the true one.
	return cmp.Or(h.state(), context.Cause(watch), ErrNotAcquired)
}
