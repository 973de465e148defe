package manager

import (
	"context"
	"sync"
	"time"
)

// Why Do lets short work finish.
//
// A client library gives up on a call when its context ends, but cannot recall it:
//
//  1. A's function sends a write, and then A's caller hangs up.
//  2. The function returns at once, and Do unlocks.
//  3. B takes the lock, reads and writes.
//  4. A's write lands, on top of B's.
//
// So for the first Config.Grace of an exclusive hold, neither the end of the caller's
// context nor Close reaches the function. The end of a hold always does, since the
// work then has no lock to finish under.

// beginGrace gives h a grace, if it is exclusive. Nothing more is done until its context is used.
func (h *nameHold) beginGrace() {
	h.graced = !h.mode.shared && h.manager.cfg.Grace > 0
	if h.graced && h.parent != nil { // a hold with a claim of its own counts from the grant
		h.graceEnd = time.Since(h.manager.openedAt) + h.graceOf(h.claim.Left())
	}
}

// graceOf returns the length of a grace that begins with so much of a lease left.
func (h *nameHold) graceOf(lease time.Duration) time.Duration {
	return min(h.manager.cfg.Grace, lease/2)
}

// graceUntil returns when h's grace ends, unless Close cuts it short. That is the zero time if it has none.
func (h *nameHold) graceUntil() time.Time {
	switch {
	case !h.graced:
		return time.Time{}
	case h.parent != nil:
		return h.manager.openedAt.Add(h.graceEnd)
	}
	return h.claim.Granted().Add(h.graceOf(h.claim.Lease))
}

// limitGraces ends every grace when half of the time that Close was given has passed, which
// leaves the functions the other half to return and to unlock. Call done when Close is over.
func (m *Manager) limitGraces(ctx context.Context) (done func()) {
	if ctx.Err() != nil {
		m.endGraces()
	}
	deadline, limited := ctx.Deadline()
	if !limited {
		return m.endGraces
	}
	halfway := time.AfterFunc(time.Until(deadline)/2, m.endGraces)
	return func() {
		halfway.Stop()
		m.endGraces()
	}
}

// A grace stands between a caller's context and that of Do's function, and puts off the
// end of the first. It is a context itself, since only a parent can give a child of
// package context the error DeadlineExceeded.
type grace struct {
	*safeContext              // the caller's context
	child        *cancellable // whose parent this is
	until        time.Time
	cutShort     <-chan struct{} // closed when Close allows no more grace

	done     chan struct{} // closed when the end of the caller's context is let through
	endChild func()        // passes that end on; package context supplies it
	passed   sync.Once
	delayed  sync.Once // the first reason to end is the one that counts

	stopAfterFunc func() bool    // stops watching the caller's context
	follows       []*cancellable // the contexts of the holds that the caller's carries
}

// derive returns a child of the caller's context, with what is left of h's grace. It must be
// detached in the end.
func (h *nameHold) derive() *cancellable {
	until := h.graceUntil()
	if !h.graced || time.Until(until) <= 0 {
		return newCancellable(h.caller)
	}
	c := newBareCancellable(h.caller)
	g := &grace{safeContext: &c.parent, child: c, until: until, cutShort: h.manager.graces.Done(), done: make(chan struct{})}
	c.grace = g
	c.Context, c.stop = context.WithCancelCause(g)

	for outer := h.outer; outer != nil; outer = outer.outward() {
		followed := outer.cancellable()
		g.follows = append(g.follows, followed)
		followed.addFollower(g)
		if followed.grace != nil {
			break // it follows the rest, and passes their ends on
		}
	}
	if isClosed(g.safeContext.done) {
		g.onCallerEnded()
	} else if g.safeContext.done != nil {
		g.stopAfterFunc = context.AfterFunc(g.safeContext, g.onCallerEnded)
	}
	return c
}

func (g *grace) Done() <-chan struct{} { return g.done }

func (g *grace) Err() error {
	if !isClosed(g.done) {
		return nil
	}
	return g.safeContext.Err()
}

// AfterFunc is how package context attaches the child, which is the only one.
func (g *grace) AfterFunc(endChild func()) (stop func() bool) {
	g.endChild = endChild
	return func() bool { return false }
}

// letThrough ends the child with the caller's own error and cause.
func (g *grace) letThrough() {
	g.passed.Do(func() {
		close(g.done)
		g.endChild()
	})
}

// onCallerEnded may be called more than once.
func (g *grace) onCallerEnded() {
	if endsHold(context.Cause(g.safeContext)) || g.over() {
		g.letThrough()
	} else {
		g.delay(g.letThrough)
	}
}

// onOuterEnded is told of the end of a hold that the caller's context carries. If that
// context goes on, it was cut off from the hold on purpose, as by context.WithoutCancel.
func (g *grace) onOuterEnded(why error) {
	if isClosed(g.safeContext.done) {
		g.child.cancel(why)
	}
}

func (g *grace) over() bool { return isClosed(g.cutShort) || time.Until(g.until) <= 0 }

// delay calls end when the grace is over.
func (g *grace) delay(end func()) {
	if g.over() {
		end()
		return
	}
	g.delayed.Do(func() {
		go func() {
			select {
			case <-time.After(time.Until(g.until)):
			case <-g.cutShort:
			case <-g.child.Done():
				return
			}
			end()
		}()
	})
}

// catchUp does now what a goroutine is about to. So whoever cancels the caller's context
// after the grace finds the function's ended too. A nil grace does nothing.
func (g *grace) catchUp() {
	if g != nil && isClosed(g.safeContext.done) && !isClosed(g.child.Done()) {
		g.onCallerEnded()
	}
}

// detach has other contexts let go of g. A nil grace does nothing.
func (g *grace) detach() {
	if g == nil {
		return
	}
	if g.stopAfterFunc != nil {
		g.stopAfterFunc()
	}
	for _, followed := range g.follows {
		followed.removeFollower(g)
	}
}
