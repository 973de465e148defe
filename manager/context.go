package manager

import (
	"context"
	"fmt"
	"time"
)

// A holdContext is a nameHold, seen as its context. It is the same memory under another type, so
// to give it out allocates nothing.
//
// The part that can be cancelled is made only on first use. With its timer, that part costs as
// much as all the rest of a handoff, and many a short critical section never looks at its context.
type holdContext nameHold

func (c *holdContext) Done() <-chan struct{} { return c.current().Done() }
func (c *holdContext) Err() error            { return c.current().Err() }

// current returns the part that can be cancelled. If the caller's context has ended, and no grace
// puts that off any more, then so has the result.
func (c *holdContext) current() *cancellable {
	ctx := (*nameHold)(c).cancellable()
	ctx.grace.catchUp()
	return ctx
}

// Deadline returns the caller's deadline, or the end of the grace if that is later. Clients set
// their sockets' deadlines by it, so an earlier one would cut short the work that the grace protects.
func (c *holdContext) Deadline() (time.Time, bool) {
	deadline, limited := c.caller.Deadline()
	graceEnd := (*nameHold)(c).graceUntil()
	if limited && deadline.Before(graceEnd) {
		return graceEnd, true
	}
	return deadline, limited
}

// Value returns the hold itself for holdKey. It passes every other key to the cancellable, and not
// straight to the caller's context, because package context looks the cancellable up with a key of
// its own. It needs that for context.Cause, and to derive contexts with no goroutine.
func (c *holdContext) Value(key any) any {
	h := (*nameHold)(c)
	if key == (holdKey{}) {
		return h
	}
	return h.cancellable().Value(key)
}

// String keeps fmt from reading the hold's fields, which other goroutines may be writing.
func (c *holdContext) String() string { return fmt.Sprintf("actorlock.Hold(%q)", c.name) }

// context is Hold.Context. It counts as the context's first use.
func (h *nameHold) context() context.Context {
	h.cancellable()
	return (*holdContext)(h)
}

// cancellable returns the part of h's context that can be cancelled, and makes it on first use.
func (h *nameHold) cancellable() *cancellable {
	if c := h.ctx.Load(); c != nil {
		return c
	}
	// It is made before h.mu is locked, since to make it calls methods of the user's context.
	var c *cancellable
	if h.state() == nil {
		c = h.derive()
	} else {
		// The hold has ended, and that must be the cause even if the caller's context has ended since.
		c = newCancellable(context.WithoutCancel(h.caller))
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if first := h.ctx.Load(); first != nil { // another goroutine has made one meanwhile
		c.discard()
		return first
	}
	h.bindLocked(c)
	h.ctx.Store(c)
	return c
}

// bindLocked has c end when h's claim does, or when the manager closes. If h has been unlocked
// already, it ends c at once. The caller has locked h.mu.
func (h *nameHold) bindLocked(c *cancellable) {
	if h.ended != 0 {
		c.cancel(h.ended.Err())
		c.grace.detach()
	} else {
		h.claim.Bind(&c.cancel)
	}
}

// preserveCause is called just before Do unlocks. It makes the cancellable now if the context
// should have ended already. Otherwise the context could report the wrong cause:
//
//  1. Do's function keeps its context, and does not use it.
//  2. The caller's context ends, or Close is called.
//  3. Do unlocks.
//  4. The context is first used. Its cause would be ErrReleased, though step 2 came first.
func (h *nameHold) preserveCause() {
	if h.manager.actors.Closed() || h.caller.Err() != nil {
		h.cancellable()
	}
}

// endContext ends h's context, and that of its group if it has one. It is called once h.ended is
// set, with h.mu unlocked.
//
// To end a context calls methods of its parent, which may panic. So the calls of Unbind are deferred.
func (h *nameHold) endContext() {
	if c := h.ctx.Load(); c != nil {
		defer h.claim.Unbind(&c.cancel)
		c.discard()
	}
	if h.group != nil {
		defer h.claim.Unbind(&h.group.ctx.cancel)
		h.group.ctx.cancel(ErrReleased)
	}
}
