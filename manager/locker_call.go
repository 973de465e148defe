package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/errs"
)

// lock does the work of Lock and TryLock. It is like Manager.acquire, but the caller must get the
// name's seat as well as the lock.
func (l *Locker) lock(ctx context.Context, name string, opts []Option, site callsite.Site) error {
	m := l.manager
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
		return err
	}
	o, err := m.applyOptions(forever, opts)
	if o.Shared { // This comes before err, which may only be about the details of sharing.
		return errs.Invalidf("WithShared or WithLimit in a Locker, which has one hold for a name")
	}
	if err := cmp.Or(err, o.checkTimes()); err != nil {
		return err
	}
	o.Site = site

	wait := m.telemetry.BeginWait(ctx, name)
	c := lockerCall{Locker: l, ctx: ctx, seat: l.join(name), o: &o}
	defer func() {
		// c.won has a hold here only if the call has failed, or the user's code has panicked.
		l.leave(c.seat, c.won.hold)
		c.won.abandon()
	}()
	err = c.take()
	granted := wait.End(ctx, err)
	if err != nil {
		return err
	}
	c.won.hold.granted = granted
	c.won.keep()
	l.confirm(c.seat)
	return nil
}

// A lockerCall is one call of a Locker's Lock or TryLock. Only the caller's goroutine uses it.
type lockerCall struct {
	*Locker
	// ctx is the caller's context.
	ctx context.Context
	// seat is that of the name. The call counts among its callers until it returns.
	seat *seat
	// o has the Locker's options, with this call's deadline.
	o *options
	// won is the call's latest attempt. It has the lock once take has returned nil.
	won attempt
}

// take returns nil once the call has the lock, and its hold is in the seat.
//
// The call waits in one of two ways. As a rule it queues for the lock like any other caller. But
// while the seat has a hold that has ended, it could not use the lock, so it stays out of the
// queue and waits for that hold's Unlock. It changes over whenever the seat does.
func (c *lockerCall) take() error {
	for {
		var err error
		view := c.viewOf(c.seat)
		if view.endedHold != nil {
			err = c.awaitUnlock(view)
		} else {
			err = c.awaitLock(view)
		}
		if !errors.Is(err, errInterrupted) {
			return c.manager.unlessEnded(c.ctx, err)
		}
		c.won.abandon()
	}
}

// awaitUnlock waits for the Unlock of the seat's hold, which has ended. It returns errInterrupted
// when that comes, and never nil.
//
// The call has no claim meanwhile, so neither Redis nor an actor knows of it. That is why it
// checks for itself what an actor would, such as Config.MaxWaiters.
func (c *lockerCall) awaitUnlock(view seatView) error {
	m := c.manager
	switch {
	case c.ctx.Err() != nil:
		return m.contextError(c.ctx)
	case m.closing.Err() != nil:
		return ErrClosed
	case c.o.Try:
		return view.endedHold.notUnlocked()
	case view.callers > m.cfg.MaxWaiters:
		return fmt.Errorf("%w: Config.MaxWaiters is %d", ErrQueueFull, m.cfg.MaxWaiters)
	}
	select {
	case <-view.changed:
		return errInterrupted
	case <-m.closing.Done():
		return ErrClosed
	case <-m.waitEnd(c.o):
	case <-c.ctx.Done():
	}
	return view.endedHold.notUnlocked()
}

// awaitLock waits in the actor's queue, and puts the hold that it is granted in the seat.
// It returns errInterrupted if the seat's hold ends first, or is still there at the grant.
// take then gives back the claim.
func (c *lockerCall) awaitLock(view seatView) (err error) {
	c.won, err = c.manager.joinQueue(c.ctx, nil, c.seat.name, c.o)
	if err != nil {
		return err
	}
	claim := c.won.hold.claim
	var answer error
	select {
	case answer = <-claim.Answer():
	case <-view.changed:
		return errInterrupted
	case <-c.manager.waitEnd(c.o):
		answer = claim.Withdraw() // This is nil if a grant came just in time, and that grant is kept.
	case <-c.ctx.Done():
		answer = claim.Withdraw()
	}
	err = c.won.answered(answer)
	if err != nil {
		return c.o.explain(err)
	}
	seated := c.occupy(c.seat, c.won.hold)
	if !seated {
		return errInterrupted
	}
	return nil
}
