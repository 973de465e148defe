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

// beginGrace gives h a grace, if h is exclusive and Config.Grace is on. It only marks the hold.
// The grace itself is made by derive, if the hold's context is ever used.
func (h *nameHold) beginGrace() {
	h.graced = !h.mode.shared && h.manager.cfg.Grace > 0
	// A hold with a claim of its own counts its grace from the grant, so it need not read the clock.
	if h.graced && h.parent != nil {
		now := time.Since(h.manager.openedAt)
		h.graceEnd = now + h.graceOf(h.claim.Left())
	}
}

// graceOf returns the length of a grace that begins when so much of the lease is left.
func (h *nameHold) graceOf(leaseLeft time.Duration) time.Duration {
	return min(h.manager.cfg.Grace, leaseLeft/2)
}

// graceUntil returns when h's grace ends, unless Close cuts it short. It returns the zero time if
// h has no grace.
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
// leaves the functions the other half to return and to unlock. ctx is Close's. Call done when
// Close is over.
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

// A grace stands between a caller's context and the context of Do's function. When the caller's
// ends, the grace keeps that from the function's until its time is over:
//
//	the caller's context ──► grace ──► child, which Do's function sees
//
// It is a context itself, and the child's parent. To cancel the child directly would always give
// it the error Canceled. Only a parent can pass on the caller's DeadlineExceeded.
//
// Its fields are set by derive, and are not assigned again.
type grace struct {
	// safeContext is the caller's context. The grace has its own Done and Err.
	*safeContext
	// child is the context whose parent this is.
	child *cancellable
	// until is when the grace is over, unless cutShort is closed first.
	until time.Time
	// cutShort is closed when Close allows no more grace.
	cutShort <-chan struct{}

	// done is closed when the end of the caller's context is let through.
	done chan struct{}
	// endChild passes that end on to the child. Package context supplies it, through AfterFunc.
	endChild func()
	// passed has letThrough act only once.
	passed sync.Once
	// delayed has delay start only one goroutine. So the first reason to end is the one that counts.
	delayed sync.Once

	// stopAfterFunc stops listening for the end of the caller's context. It is nil if that context
	// had ended already, or never can.
	stopAfterFunc func() bool
	// follows has the contexts of the outer holds that have this grace among their followers.
	follows []*cancellable
}

// derive returns a child of the caller's context, which has what is left of h's grace, if any.
// When the child's work is over, call its discard, or other contexts will keep the grace in memory.
func (h *nameHold) derive() *cancellable {
	until := h.graceUntil()
	if !h.graced || time.Until(until) <= 0 {
		return newCancellable(h.caller)
	}
	c := newBareCancellable(h.caller)
	g := &grace{
		safeContext: &c.parent,
		child:       c,
		until:       until,
		cutShort:    h.manager.graces.Done(),
		done:        make(chan struct{}),
	}
	c.grace = g
	c.Context, c.stop = context.WithCancelCause(g) // this calls g.AfterFunc
	g.followHolds(h.outer)
	g.followCaller()
	return c
}

// followHolds has g told of the end of each hold that the caller's context carries, from innermost
// outward. The caller's context alone would not always show that:
//
//  1. An outer hold's caller hangs up, which ends the context that this Do was given.
//  2. The grace puts that off, and the function works on.
//  3. The outer hold is lost. The context has ended already, so it cannot say so.
func (g *grace) followHolds(innermost carrier) {
	for outer := innermost; outer != nil; outer = outer.outward() {
		followed := outer.cancellable()
		g.follows = append(g.follows, followed)
		followed.addFollower(g)
		if followed.grace != nil {
			break // that grace follows the remaining holds, and passes their ends on
		}
	}
}

// followCaller has onCallerEnded called when the caller's context ends, or now if it has.
func (g *grace) followCaller() {
	canEnd := g.safeContext.done != nil
	if g.callerHasEnded() {
		g.onCallerEnded()
	} else if canEnd {
		g.stopAfterFunc = context.AfterFunc(g.safeContext, g.onCallerEnded)
	}
}

// callerHasEnded reports whether the caller's context has ended, be that let through or not.
func (g *grace) callerHasEnded() bool { return isClosed(g.safeContext.done) }

func (g *grace) Done() <-chan struct{} { return g.done }

func (g *grace) Err() error {
	if !isClosed(g.done) {
		return nil
	}
	return g.safeContext.Err()
}

// AfterFunc is called by context.WithCancelCause, to attach the child with no goroutine. A grace
// has only that one child, and lives no longer than it, so stop has nothing to undo.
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

// onCallerEnded lets the end of the caller's context through when the grace is over. If its cause
// is the end of a hold, it does so at once. It may be called more than once.
func (g *grace) onCallerEnded() {
	cause := context.Cause(g.safeContext)
	if endsHold(cause) || g.over() {
		g.letThrough()
	} else {
		g.delay(g.letThrough)
	}
}

// onOuterEnded is told of the end of a hold that the caller's context carries, and ends the child
// at once. But if the caller's context has not ended with that hold, it was cut off from the hold
// on purpose, as by context.WithoutCancel. The child then goes on too.
func (g *grace) onOuterEnded(why error) {
	if g.callerHasEnded() {
		g.child.cancel(why)
	}
}

// over reports whether the grace's time has passed, or Close has cut it short.
func (g *grace) over() bool { return isClosed(g.cutShort) || time.Until(g.until) <= 0 }

// delay calls end when the grace is over, unless the child has ended by then. While one end is
// being put off, later ones are dropped.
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

// catchUp acts now on an end of the caller's context that a goroutine has yet to act on.
// A nil grace does nothing.
//
// context.AfterFunc calls onCallerEnded on a new goroutine, and so a little late. With catchUp,
// whoever cancels the caller's context after the grace finds at once that the function's has ended
// too, as with any other child.
func (g *grace) catchUp() {
	if g == nil {
		return
	}
	if g.callerHasEnded() && !isClosed(g.child.Done()) {
		g.onCallerEnded()
	}
}

// detach undoes followCaller and followHolds, so that no other context keeps g in memory.
// A nil grace does nothing.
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
