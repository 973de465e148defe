package actors

import (
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// How a lock asks Redis, once for its whole queue.

const (
	// maxOutage is how long waiters sit out passing faults.
	maxOutage = 30 * time.Second

	// maxSplits is how often a try votes again. A split is no refusal: if all
	// who split the vote gave up, nobody would get a free lock.
	maxSplits = 5

	// tokensPerGrant is enough for a turn. Tokens are microseconds of the recent
	// past, so a larger block would need a longer outage to outrun a stale counter.
	tokensPerGrant = 4096

	// lookAhead is how many waiters a request is made to suit. One further back
	// that it does not suit only ends the turn early.
	lookAhead = 256
)

// askDue returns when to make an Acquire. Behind an exclusive holder of its own
// a process has no place: it goes to the back when its turn ends.
func (l *lock) askDue() instant {
	head := l.queue.head
	switch {
	case head == nil, l.debt.barred(), l.tenure != nil && (!l.tenure.shared || head.Resumes != nil):
		return never
	case head.Try && !l.backoff.split():
		return longAgo
	case l.debt.owesKey(l.tenure):
		return l.backoff.until
	}
	return max(l.place.due(head), l.backoff.until)
}

func (l *lock) ask(now instant) {
	head := l.queue.head
	l.line.newSerial(now, l.host)
	c := &call{asker: head, class: l.urgency()}
	c.Op, c.Note, c.Place.Position, c.Yields = store.Acquire, head.Note, l.place.position, l.debt.owesKey(l.tenure)
	l.keep(now, c, true)
	c.Want = l.want(c.Keep)

	if head.Resumes != nil {
		c.Want.Resume, c.Bar, c.Since = true, *head.Resumes, l.line.serial
	} else if !head.Try {
		// The next recheck renews the place. A dead process loses it soon after.
		c.Place.Patience = l.cfg.Recheck*3/2 + l.line.rtt
		c.Place.Heir = l.tenure == nil && l.mayInherit(head, c.Place.Patience) && !l.awaitsFixedLease()
	}
	l.place.asking(&c.Request, l.line.serial)
	l.send(now, c)
}

// awaitsFixedLease reports whether a waiter that the next turn could serve has a
// fixed lease. A handed-over key is too short for it, so the turn would end there,
// and the process would go to the back to save one round trip.
func (l *lock) awaitsFixedLease() bool {
	for c, n := l.queue.head, 0; c != nil && n < lookAhead; c, n = c.next, n+1 {
		if c.Fixed {
			return true
		}
	}
	return false
}

func (l *lock) urgency() store.Class {
	switch {
	case l.tenure != nil:
		return store.Holding
	case l.place.woken || l.debt.owesKey(nil):
		return store.Passing
	case l.place.standing == refused:
		return store.Checking
	}
	return store.Arriving
}

// want returns what would serve the head of the queue, and as many as can follow it in one turn.
func (l *lock) want(kept store.Stake) store.Want {
	head := l.queue.head
	w := store.Want{Stake: store.Stake{Shared: head.Shared, TTL: max(head.Lease, head.MinHold)}}
	if head.Fenced {
		w.Tokens = tokensPerGrant
	}
	if head.Shared {
		w.TTL = max(w.TTL, kept.TTL)
		w.Least, w.Limit = kept.Permits+head.Weight, head.Limit
		w.Permits = w.Least
	}
	turn, most := l.turn(), head.mostTTL(l.cfg)
	if head.MinHold > 0 || (turn < 0 && !head.Shared) {
		return w // nobody follows it
	}
	for c, n := head.next, 0; c != nil && n < lookAhead && c.Shared == head.Shared; c, n = c.next, n+1 {
		ttl := max(c.Lease, c.leastTTL()+turn)
		if ttl > max(most, w.TTL) || (c.Weight > 0 && (c.Limit < w.Limit || c.Weight > w.Limit-w.Permits)) {
			break
		}
		w.TTL, w.Permits = max(w.TTL, ttl), w.Permits+c.Weight
	}
	return w
}

func (l *lock) onAsked(now instant, e replied) {
	c, reply := e.call, e.reply
	if reply.Outcome == store.Lost { // and nothing has changed
		if c.Want.Resume && c.asker.phase == queued {
			l.dismiss(c.asker, errNoTicket)
		}
		return
	}
	l.place.listen(l.host, store.Redisson, reply.Outcome == store.Foreign && c.Place.Patience > 0)
	if !c.Want.Resume || reply.Outcome == store.Done {
		l.settle(now, c, reply.Found)
	}
	if reply.Outcome == store.Done {
		l.onGranted(now, e)
		l.queue.dropDepartedTries()
		return
	}
	if reply.Outcome == store.Split && c.Place.Patience == 0 && l.backoff.setbacks <= maxSplits {
		return
	}
	if c.Want.Resume {
		if c.asker.phase == queued {
			l.dismiss(c.asker, errNoTicket)
		}
		return
	}

	// Jitter keeps the rechecks of many names from all falling due together.
	recheck := l.cfg.Recheck/2 + l.host.jitter(l.cfg.Recheck/2)
	l.place.refuse(e, min(e.sent.add(recheck), now.add(l.waitAfter(reply))))
	l.queue.eachTry(func(try *Claim) {
		if try.lastCall < c.number && try.mode() == c.asker.mode() && try.Resumes == nil {
			l.dismiss(try, l.obstacle(now, try))
		}
	})
	if c.Place.Patience > 0 {
		l.debt.settlePlace(now, c.Place.Patience)
		// A release can come before the subscription does. So its confirmation is
		// a wake too, and the lock is tried again.
		l.place.listen(l.host, store.Own, l.queue.head != nil || l.place.listens(store.Own))
	}
}

// waitAfter returns how long a refusal stands if no message comes. After a split
// vote none may be coming, so only the back-off counts.
func (l *lock) waitAfter(reply store.Reply) time.Duration {
	if reply.Outcome == store.Split {
		return 0
	}
	return reply.Wait
}

func (l *lock) onAskFailed(now instant, c *call, err error) {
	l.place.disinherit()
	if c.Want.Resume && !errs.Unsent(err) {
		l.debt.oweBar(barOf(now, &c.Bar, store.Release), c.Serial)
	}
	l.failWaiters(now, c, err)
	if errs.Lasting(err) {
		l.backoff.succeed()
	} else if l.place.woken {
		l.backoff.hurry()
	}
}

// failWaiters turns away those who cannot sit out the failure of a call that they depend on.
func (l *lock) failWaiters(now instant, c *call, err error) {
	l.queue.eachTry(func(try *Claim) {
		if try.lastCall < c.number && (try.Fenced || c.Want.Tokens == 0 || !errs.Lasting(err)) {
			l.dismiss(try, err)
		}
	})
	switch {
	case errs.Lasting(err):
		// Fencing has faults of its own, which need not trouble other waiters.
		for w := range l.queue.all {
			if w.Fenced || c.Want.Tokens == 0 {
				l.dismiss(w, err)
			}
		}
	case l.backoff.outage(now) >= maxOutage:
		l.dismissAll(err)
	}
}
