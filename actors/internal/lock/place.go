package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// linger is how long listening outlives the last waiter. A goroutine that locks
// in a loop is back well within it, and saves the attempt that follows a subscription.
// It is rounded down to a lingerSlot, so that the alarms of many names wake the process together.
const (
	linger     = 100 * time.Millisecond
	lingerSlot = linger / 5
)

// A place is the process's wait in Redis's queue, on behalf of all its waiters. When the last of
// them leaves, it is all forgotten but for the subscription, which lingers.
type place struct {
	// refusal is the latest Acquire that was refused. It has the position in Redis's queue, how
	// long that is kept, and who was in the way. It is nil after a grant, and if nobody waits.
	refusal *Call
	// served says that a waiter has become a holder since the latest grant. Those that still wait
	// then know that the lock is taken, even with no refusal.
	served bool
	// askAt is when to repeat the refused Acquire, if no wake comes first.
	askAt Instant
	// early may bring askAt forward, if no wake can come.
	early early

	// woken says that a wake has come since the latest Acquire was made. A refusal of that
	// Acquire may then be out of date.
	woken bool
	// inheritedSerial is the highest serial under which a message has said that the key was
	// written for this process, or 0. See inheritance.go.
	inheritedSerial int64

	// listenUntil is until when the process listens for wakes. It is LongAgo if the process does
	// not listen, and Never while it listens for a waiter.
	listenUntil Instant
}

// wake notes a message, or a new subscription. inheritedSerial is 0 unless the message gives us the key.
func (p *place) wake(inheritedSerial int64) {
	p.woken = true
	p.inheritedSerial = max(p.inheritedSerial, inheritedSerial)
}

// position returns the process's position in Redis's queue, or 0 if it has none. Each Acquire states
// it again, so a process whose place has lapsed, since it was slow or cut off, does not go to the back.
func (p *place) position() int64 {
	if p.refusal == nil {
		return 0
	}
	return p.refusal.Reply.Position
}

// onAsk is told of each Acquire. It answers any wake so far, and stands in for the planned recheck.
func (p *place) onAsk() {
	p.askAt = LongAgo
	p.woken = false
}

// onRefused notes a refusal, which stands until a wake, the end of the holder's time, or a recheck.
func (s *step) onRefused(c *Call) {
	p := &s.place
	p.early.note(s.now, p.refusal, c)
	p.refusal = c

	switch {
	case c.Reply.Outcome == store.Split:
		// After a split vote no wake may be coming, so the process asks again as soon as its backoff
		// allows. A wake that has come meanwhile cuts that short only the first time, since a
		// first split is mostly a release that had yet to reach every server.
		p.woken = p.woken && s.backoff.setbacks == 1
	case c.Place.Patience > 0:
		p.askAt = min(s.recheckAfter(c.sent), s.now.add(c.Reply.Wait))
	default:
		// A try has taken no place. askAt stays LongAgo, so a waiter behind it asks for one at once.
	}
}

// recheckSlots is how many instants in each Recheck a recheck can fall on.
const recheckSlots = 100

// recheckAfter returns when to repeat a request that was refused, which is within Recheck of it.
//
// Jitter keeps the rechecks of many names from all falling due together. But if each came by
// itself it would be a call of its own, and a call costs Redis more than a name in it does.
// So the time is rounded down to a slot, and the names of one slot share their calls.
func (s *step) recheckAfter(sent Instant) Instant {
	due := sent.add(s.cfg.Recheck/2 + s.cfg.Jitter(s.cfg.Recheck/2))
	return due.roundDown(s.cfg.Recheck / recheckSlots)
}

// spend ends the wait in Redis, since a grant has come for it.
func (p *place) spend() {
	p.refusal = nil
	p.served = false
}

// tendPlace starts to listen once the process has a place, and forgets the place once nobody waits.
// Safety rests on the second: with the refusal gone, a late message can give us no key. See inherit.
//
// A release can come before the subscription stands, so the shell sends its confirmation as a wake too.
func (s *step) tendPlace() {
	p := &s.place
	nobodyWaits := s.queue.head == nil
	switch {
	case nobodyWaits && (s.closed || s.now >= p.listenUntil):
		*p = place{}
	case nobodyWaits:
		s.lingerAtPlace()
	case p.listenUntil != LongAgo || p.inRedis():
		p.listenUntil = Never
	}
	if !s.Listens(store.Redisson) {
		p.early.deaf[store.Redisson] = false // the next subscription there may succeed
	}
}

// inRedis reports whether the latest refusal has left the process a place in Redis's queue.
func (p *place) inRedis() bool { return p.refusal != nil && p.refusal.Place.Patience > 0 }

// lingerAtPlace forgets the wait and its refusal, and keeps the subscription a little longer.
//
// A wake is kept too while an Acquire is in flight. Otherwise:
//  1. The Acquire is refused, and its reply is slow.
//  2. The lock is released, and the wake comes.
//  3. The last waiter leaves, and a new one arrives.
//  4. The refusal comes, and the new waiter sleeps beside a free lock.
func (s *step) lingerAtPlace() {
	p := &s.place
	call := s.conversation.call
	asking := call != nil && call.Op == store.Acquire
	lingerEnd := s.now.add(linger).roundDown(lingerSlot)
	*p = place{
		listenUntil: min(p.listenUntil, lingerEnd),
		woken:       p.woken && asking,
		early:       early{deaf: p.early.deaf},
	}
}

// listenEndDue returns when the subscription is to be given up.
func (p *place) listenEndDue() Instant {
	if p.listenUntil == LongAgo {
		return Never
	}
	return p.listenUntil
}

// Listens reports whether the lock needs Woken events from a channel. Redisson's has a
// message at every release, so it is only for the first in line behind Redisson's lock.
func (l *Lock) Listens(channel store.Channel) bool {
	if channel == store.Redisson {
		refusal := l.place.refusal
		return refusal != nil && refusal.Reply.Outcome == store.Foreign
	}
	return l.place.listenUntil != LongAgo
}
