package manager

import (
	"context"
	"fmt"
	"time"
)

// A holdContext is a hold, seen as its context. What can be cancelled is made
// only on first use: with its timer it costs as much as the rest of a handoff,
// and many a short critical section never looks at its context.
type holdContext nameHold

func (c *holdContext) Done() <-chan struct{} { return c.current().Done() }
func (c *holdContext) Err() error            { return c.current().Err() }

func (c *holdContext) current() *cancellable {
	ctx := (*nameHold)(c).cancellable()
	ctx.grace.catchUp()
	return ctx
}

// Deadline is no earlier than the end of the grace, since clients set their sockets' by it.
func (c *holdContext) Deadline() (time.Time, bool) {
	deadline, limited := c.caller.Deadline()
	if until := (*nameHold)(c).graceUntil(); limited && deadline.Before(until) {
		return until, true
	}
	return deadline, limited
}

// Value passes other keys to the cancellable, which package context finds that
// way: for context.Cause, and to derive contexts with no goroutine.
func (c *holdContext) Value(key any) any {
	if key == (holdKey{}) {
		return (*nameHold)(c)
	}
	return (*nameHold)(c).cancellable().Value(key)
}

// String keeps fmt from reading the hold's fields.
func (c *holdContext) String() string { return fmt.Sprintf("actorlock.Hold(%q)", c.name) }

func (h *nameHold) context() context.Context {
	h.cancellable()
	return (*holdContext)(h)
}

func (h *nameHold) cancellable() *cancellable {
	if c := h.ctx.Load(); c != nil {
		return c
	}
	var c *cancellable
	if h.state() == nil {
		c = h.derive()
	} else { // the end of the hold is the cause, whatever the caller did since
		c = newCancellable(context.WithoutCancel(h.caller))
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if first := h.ctx.Load(); first != nil {
		c.discard()
		return first
	}
	h.bindLocked(c)
	h.ctx.Store(c)
	return c
}

// bindLocked has c end when h is lost, or at once if h has ended.
func (h *nameHold) bindLocked(c *cancellable) {
	if h.ended != 0 {
		c.cancel(h.ended.Err())
		c.grace.detach()
	} else {
		h.claim.Bind(&c.cancel)
	}
}

// preserveCause is for a context that has been given out, and may first be used
// after Unlock. If it has ended already, Unlock must not pass for the cause.
func (h *nameHold) preserveCause() {
	if h.manager.actors.Closed() || h.caller.Err() != nil {
		h.cancellable()
	}
}

// endContext follows when h.ended is set.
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
