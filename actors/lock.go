package actors

import (
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A lock makes the decisions for one name in one process.
//
// An event changes the state, and answers whoever it settles. advance then works
// out, from the state alone, what is due. Only it makes calls and sets the alarm.
type lock struct {
	host   host
	cfg    *Config
	key    string
	closed bool

	queue   queue
	place   place
	tenure  *tenure // nil unless a claim holds the lock
	debt    debt
	line    line
	backoff backoff
}

func (l *lock) step(now instant, e event) {
	switch e := e.(type) {
	case arrived:
		l.arrive(now, e.Claim)
	case withdrawn:
		l.withdraw(now, e.Claim)
	case started:
		l.start(now, e.Claim)
	case extended:
		l.extend(e.extension)
	case watched:
		l.watch(e.Claim, e.wanted)
	case unlocked:
		l.unlock(now, e.Claim, l.minHoldOf(now, e.Claim))
	case undone:
		l.unlock(now, e.Claim, barOf(now, e.Resumes, store.Release))
	case transferred:
		l.unlock(now, e.Claim, barOf(now, &e.bar, store.Transfer))
	case replied:
		l.receive(now, e)
	case woken:
		l.wake(e.handed)
	case noticed:
		l.notice()
	case removed:
		l.remove(e.serial)
		e.done <- struct{}{}
	case closing:
		l.close()
	case abandoned:
		l.close()
		l.reset(errs.ErrClosed)
	case ticked:
	}
	l.advance(now)
}

func (l *lock) advance(now instant) {
	// First whatever needs no call to Redis.
	l.expireHolders(now)
	l.acceptHandover(now)
	l.handOff(now)
	l.answerLeavers(now)
	l.tidyQueue(now)
	l.tend(now)
	l.recallIfOutdated(now)

	due := l.callIfDue(now)
	l.host.setAlarm(min(due, l.tenureDue(), l.debtDue(), l.place.quietDue()))
}

// callIfDue makes the call that is due, or else returns when one will be.
// Only one is ever in flight, so replies cannot cross.
func (l *lock) callIfDue(now instant) (due instant) {
	unsent := l.line.recallable()
	if l.line.busy() && (unsent == nil || unsent.Op != store.Renew || unsent.class != store.Checking) {
		return never
	}
	renewAt, askAt, releaseAt, checkAt := l.renewalDue(now), l.askDue(), l.releaseDue(), l.checkDue(now)
	if due := min(renewAt, askAt, releaseAt); unsent != nil && due > now {
		return due
	} else if unsent != nil && !l.line.recall() { // a check gives way to any other call
		return never
	}
	switch {
	case renewAt <= now:
		l.renew(now, store.Holding)
	case askAt <= now:
		l.ask(now)
	case releaseAt <= now:
		l.release(now)
	case checkAt <= now:
		l.renew(now, store.Checking)
		return min(renewAt, askAt, releaseAt)
	default:
		return min(renewAt, askAt, releaseAt, checkAt)
	}
	return never
}

// recallIfOutdated takes back a call that still waits in the process, if it is no
// longer wanted or has become urgent. It then adds no debt, and settles none.
func (l *lock) recallIfOutdated(now instant) {
	c := l.line.recallable()
	switch {
	case c == nil:
	case c.Op == store.Acquire && (l.queue.head == nil || (l.place.woken && c.class > store.Passing)),
		c.Op == store.Renew && l.tenure == nil:
		l.line.recall()
	case now >= l.abandonDue() && l.line.recall():
		l.forgive(errNoRelease)
	}
}

func (l *lock) send(now instant, c *call) {
	c.Key = l.key
	l.backoff.begin(now)
	l.line.send(now, c, l.host)
}

func (l *lock) receive(now instant, e replied) {
	c := e.call
	if !l.line.hear(now, e) {
		return // from before a reset
	}
	if e.err != nil {
		l.debt.unanswered(now, c, e.err)
		l.backoff.fail(now, c.made, e.err, l.pause(now))
	} else if e.reply.Outcome == store.Split {
		l.backoff.splitVote(now, l.pause(now))
	} else {
		l.backoff.succeed()
	}

	if c.Keep.Any() {
		l.onKept(now, e)
	}
	switch {
	case c.Op == store.Acquire && e.err != nil:
		l.onAskFailed(now, c, e.err)
	case c.Op == store.Acquire:
		l.onAsked(now, e)
	case c.Op != store.Renew:
		l.onReleased(now, e)
	}
}

// idle reports whether nothing would be lost with the lock.
func (l *lock) idle() bool {
	return !l.line.busy() && l.tenure == nil && l.queue.head == nil && !l.debt.any() && !l.place.listens(store.Own)
}
