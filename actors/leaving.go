package actors

import (
	"cmp"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How a hold ends, and how the debt is paid.

var errNoRelease = &errs.Fault{Err: errors.New("the release has had no reply yet")}

// unlock ends c's hold, and leaves b in its place. c is answered once what it
// had is free or has passed on.
func (l *lock) unlock(now instant, c *Claim, b bar) {
	switch {
	case c.phase != holding:
		c.settle(done, c.fate(l.closed))
	case errors.Is(c.check(now), errs.ErrLost):
		l.ranOut(now, c)
		c.settle(done, errs.ErrLost)
	default:
		l.oweBar(b)
		l.tenure.dismiss(now, c, errs.ErrReleased)
		l.debt.await(now, c, l.line.calls)
	}
}

// minHoldOf returns what is left of c's minimum hold.
func (l *lock) minHoldOf(now instant, c *Claim) bar {
	if now >= c.minUntil || c.propped() {
		return bar{}
	}
	return bar{owner: store.Owner(l.cfg.Process, l.line.serial) + "/min-hold", until: c.minUntil, op: store.Release}
}

func (l *lock) oweBar(b bar) {
	if b.owner != "" {
		l.tenure.endTurn()
		l.debt.oweBar(b, l.tenure.since)
	}
}

// answerLeavers lets Unlock return: at once if nothing is owed, and else after
// Timeout, though the release goes on.
func (l *lock) answerLeavers(now instant) {
	if l.debt.leavers.head == nil {
		return
	}
	if !l.debt.owesKey(l.tenure) && !l.debt.barred() {
		l.debt.answerAll(nil)
	}
	for c := l.debt.leavers.head; c != nil && now.sub(c.leftAt) >= l.cfg.Timeout; c = l.debt.leavers.head {
		l.failLeaver(c)
	}
}

func (l *lock) failLeaver(c *Claim) {
	l.debt.takeBackTransfer()
	l.debt.answer(c, cmp.Or[error](l.backoff.fault, l.line.holdup(), errNoRelease))
}

// debtDue returns when the debt next needs a step that is no call.
func (l *lock) debtDue() instant {
	due := l.abandonDue()
	if c := l.debt.leavers.head; c != nil {
		due = min(due, c.leftAt.add(l.cfg.Timeout))
	}
	return due
}

// abandonDue returns when a closed lock stops waiting for the sender to get to its release.
func (l *lock) abandonDue() instant {
	if c := l.line.recallable(); l.closed && l.tenure == nil && c != nil {
		return c.made.add(l.cfg.Timeout)
	}
	return never
}

// releaseDue returns when to make a Release. While anyone waits, the Acquire does its work.
func (l *lock) releaseDue() instant {
	if l.debt.barred() || (l.queue.head == nil && (l.debt.owesKey(l.tenure) || l.debt.owesPlace())) {
		return l.backoff.until
	}
	return never
}

func (l *lock) release(now instant) {
	c := &call{class: store.Passing}
	c.Op = store.Release
	if b := l.debt.bar; l.debt.barred() {
		c.Op, c.Since, c.Bar = b.op, b.since, store.Bar{Owner: b.owner, TTL: max(b.until.sub(now), 0)}
	}
	if l.tenure != nil {
		c.class = store.Holding
		l.line.newSerial(now, l.host)
		l.keep(now, c, true)
	}
	l.place.disinherit()
	l.send(now, c)
}

// onReleased retries after any error, since a wrong password may be right again
// in a moment. It stops only once the key must have expired, or Close has waited enough.
func (l *lock) onReleased(now instant, e replied) {
	c, found := e.call, e.reply.Outcome == store.Done
	switch {
	case e.err != nil:
		if l.debt.barred() { // the waiters depend on this call
			l.failWaiters(now, c, e.err)
		}
		if l.tenure == nil && (l.debt.lapsed(now) || (l.closed && l.backoff.outage(now) >= l.cfg.Timeout)) {
			l.forgive(e.err)
		} else if l.queue.head != nil && !l.debt.barred() {
			l.backoff.hurry()
		}
	case !found && c.Keep.Any(): // nothing has changed, and onKept has ended the tenure
		l.tellLost(now, c)
	case !found && c.Op == store.Transfer:
		l.debt.takeBackTransfer() // from a minority
		l.debt.answerAll(errs.ErrLost)
		l.host.report(keyRemoved)
	case l.debt.settleBar(c):
		l.settle(now, c, found)
		l.debt.settlePlace(now, 0)
		l.place.left()
	}
}

// settle notes that Redis has no more of ours than c kept, and answers those who waited for that.
func (l *lock) settle(now instant, c *call, found bool) {
	if !found && !l.debt.unsure {
		l.tellLost(now, c)
	}
	for l.debt.leftBefore(c) {
		l.debt.answer(l.debt.leavers.head, nil)
	}
	l.debt.settle(now, c.Keep)
}

// tellLost answers those whose key c did not find. Past a hold's deadline that
// proves no loss: the key may have expired while the release was on its way.
func (l *lock) tellLost(now instant, c *call) {
	for l.debt.leftBefore(c) {
		if leaver := l.debt.leavers.head; now < leaver.deadline {
			l.host.report(keyRemoved)
			l.debt.answer(leaver, errs.ErrLost)
		} else {
			l.debt.answer(leaver, nil)
		}
	}
}

func (l *lock) forgive(err error) {
	l.debt.forgive(err)
	l.backoff.hurry()
}
