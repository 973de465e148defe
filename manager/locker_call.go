package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/errs"
)

// lock is Manager.acquire for a caller that must get the name's seat too.
func (l *Locker) lock(ctx context.Context, name string, opts []Option, site callsite.Site) error {
	m := l.manager
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
		return err
	}
	o, err := m.applyOptions(forever, opts)
	if o.Shared {
		return errs.Invalidf("WithShared or WithLimit in a Locker, which has one hold for a name")
	}
	if err := cmp.Or(err, o.checkTimes()); err != nil {
		return err
	}
	o.Site = site

	wait := m.telemetry.BeginWait(ctx, name)
	c := lockerCall{Locker: l, ctx: ctx, seat: l.join(name), o: &o}
	defer func() {
		l.leave(c.seat, c.won.hold)
		c.won.abandon()
	}()
	err = c.take()
	since := wait.End(ctx, err)
	if err != nil {
		return err
	}
	c.won.hold.granted = since
	c.won.keep()
	l.confirm(c.seat)
	return nil
}

// A lockerCall is one call of a Locker's Lock or TryLock.
type lockerCall struct {
	*Locker
	ctx  context.Context // the caller's
	seat *seat           // of the name
	o    *options        // the Locker's, with this call's deadline
	won  attempt         // its latest, which has the lock once take has returned nil
}

// take returns nil once the call has the lock, and its hold is in the seat.
func (c *lockerCall) take() error {
	for {
		var err error
		if view := c.viewOf(c.seat); view.endedHold != nil {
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

// awaitUnlock waits, unknown to Redis, for the Unlock of a hold that has ended.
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

// awaitLock waits in the actor's queue, and leaves that if the seat's hold ends.
func (c *lockerCall) awaitLock(view seatView) (err error) {
	c.won, err = c.manager.joinQueue(c.ctx, nil, c.seat.name, c.o)
	if err != nil {
		return err
	}
	claim := c.won.hold.claim
	select {
	case err = <-claim.Answer():
	case <-view.changed:
		return errInterrupted
	case <-c.manager.waitEnd(c.o):
		err = claim.Withdraw() // a grant that just made it is kept
	case <-c.ctx.Done():
		err = claim.Withdraw()
	}
	if err := c.won.answered(err); err != nil {
		return c.o.explain(err)
	}
	if !c.occupy(c.seat, c.won.hold) {
		return errInterrupted
	}
	return nil
}
