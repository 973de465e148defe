package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How a tenure is kept alive, and how it is lost.

// reachableAfter is how old a tenure is before the process listens for notices.
// A process that only has short holds never pays for the connection.
const reachableAfter = 100 * time.Millisecond

// renewalDue returns when to make a Renew.
func (l *lock) renewalDue(now instant) instant {
	t := l.tenure
	if t == nil {
		return never
	}
	due := t.renewalDue()
	if due <= now && !t.anyValid(now) {
		return never
	}
	return max(due, l.backoff.until)
}

// checkDue returns when to ask whether the key is still there. It may have been
// evicted, or local waiters may be waiting out a key that has vanished.
func (l *lock) checkDue(now instant) instant {
	t, due := l.tenure, never
	switch {
	case t == nil:
	case l.line.evictable:
		due = t.lease.confirmed.add(l.cfg.Recheck / 2)
	case l.queue.head != nil && !t.shared:
		due = max(t.lease.confirmed, t.began).add(l.cfg.Recheck)
	}
	if due <= now && !t.anyValid(now) {
		return never
	}
	return max(due, l.backoff.until)
}

func (l *lock) renew(now instant, class store.Class) {
	t := l.tenure
	c := &call{class: class}
	// Watch needs a second key, which a moving slot refuses. The lock comes first.
	c.Op, c.Watch = store.Renew, t.watchers > 0 && l.backoff.fault == nil
	replaces := t.shared || t.differs()
	if replaces {
		l.line.newSerial(now, l.host)
	}
	t.lease.asking(now)
	l.keep(now, c, replaces)
	l.send(now, c)
}

// keep has c state what the tenure keeps, if there is one.
func (l *lock) keep(now instant, c *call, replaces bool) {
	if t := l.tenure; t != nil {
		c.Keep, c.Since, c.Note, c.replaces = t.keep(now, replaces), t.since, t.holders.head.Note, replaces
	}
}

// onKept is told of the reply to any request that kept something.
func (l *lock) onKept(now instant, e replied) {
	c, t := e.call, l.tenure
	if e.err == nil && e.reply.Outcome != store.Lost {
		l.debt.mayHave(now, c.Keep)
	}
	switch {
	case t == nil: // it ended meanwhile
	case e.err != nil:
		// Unknown neither ends a hold nor prolongs it.
		if c.Op == store.Renew {
			l.host.report(renewalFailed)
			t.lease.doubt()
		}
		t.answerExtensions(func(x *extension) (bool, error) {
			return errs.Lasting(e.err) || now.sub(x.askedAt) >= l.cfg.Timeout, e.err
		})
	case e.reply.Outcome == store.Lost:
		l.loseAll()
	default:
		t.renewed(now, c.made, e.sent, c.Keep.TTL, c.replaces)
		if c.replaces {
			t.noted(c.Note)
		}
		if e.reply.Wanted {
			t.tellWanted()
		} else if t.watchers > 0 && !c.Watch {
			t.lease.revisit(now.add(l.cfg.Recheck))
		}
	}
}

// tend sees to what a tenure needs as it grows older.
func (l *lock) tend(now instant) {
	t := l.tenure
	if t == nil {
		return
	}
	t.checkIn(now)
	if t.watchers > 0 && l.wanted() {
		t.tellWanted()
	}
	if !l.host.hearsNotices() && (now.sub(t.began) >= reachableAfter || t.watchers > 0) {
		l.host.hearNotices()
	}
}

// tenureDue returns when the tenure next needs a step that is no call.
func (l *lock) tenureDue() instant {
	t := l.tenure
	switch {
	case t == nil:
		return never
	case !l.host.hearsNotices():
		return min(t.firstExpiry, t.checkInAt, t.began.add(reachableAfter))
	}
	return min(t.firstExpiry, t.checkInAt)
}

func (l *lock) start(now instant, c *Claim) {
	if c.phase == holding {
		l.tenure.start(now, c)
	}
}

func (l *lock) extend(x *extension) {
	if x.claim.phase != holding {
		x.answer(x.claim.fate(l.closed))
		return
	}
	l.tenure.extend(x)
	l.backoff.hurry()
}

func (l *lock) watch(c *Claim, wanted chan struct{}) {
	switch {
	case c.phase != holding:
	case l.wanted():
		close(wanted)
	default:
		l.tenure.watch(c, wanted)
	}
}

// wanted speaks for the waiters in this process. A sharer that only waits for its
// process's next turn wants nothing that the holders have.
func (l *lock) wanted() bool {
	head := l.queue.head
	return head != nil && !head.Try && (l.excludes(head) || l.place.standing == refused)
}

// notice means "ask now", and never "you lost": it may be late, or about another tenure.
func (l *lock) notice() {
	l.place.notice()
	if l.tenure != nil {
		l.tenure.lease.doubt()
	}
}

func (l *lock) remove(serial int64) {
	l.line.noteRemoval(serial)
	if l.tenure != nil && l.tenure.since <= serial {
		l.loseAll()
	}
}

// expireHolders moves on from holders that have outstayed their leases. Their
// own clocks and timers told them a margin earlier.
func (l *lock) expireHolders(now instant) {
	t := l.tenure
	if t == nil || now < t.firstExpiry {
		return
	}
	for c := range t.holders.all {
		if now >= c.expiry {
			l.ranOut(now, c)
		}
	}
	t.expired()
}

func (l *lock) ranOut(now instant, c *Claim) {
	l.oweBar(l.minHoldOf(now, c)) // it stands past the end of a shorter lease
	if c.Fixed {
		l.lose(now, c, fixedLeaseRanOut)
	} else {
		l.lose(now, c, renewedLeaseRanOut)
	}
}

// loseAll ends a tenure whose key is gone. No minimum hold follows: on Redlock
// it would keep alive what a minority still has.
func (l *lock) loseAll() {
	for c := range l.tenure.holders.all {
		l.lose(longAgo, c, keyRemoved)
	}
	l.tenure = nil
	l.backoff.hurry()
}

func (l *lock) lose(now instant, c *Claim, how incident) {
	l.host.report(how)
	c.end(errs.ErrLost)
	l.tenure.dismiss(now, c, errs.ErrLost)
	c.phase = lost
}
