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

// A place is the process's wait in Redis, on behalf of its whole queue. All but its
// listening is forgotten when the last waiter leaves.
type place struct {
	// refusal is the latest Acquire that was refused since the last grant. It has the
	// position in Redis's queue, how long that is kept, and who was in the way.
	refusal *Call
	served  bool    // since that grant, a waiter has become a holder ahead of the others
	askAt   Instant // the next recheck
	early   early   // which may come sooner, if no message can

	woken           bool  // since the latest Acquire was made, whose reply may thus be stale
	inheritedSerial int64 // the highest serial that a handover's message has named

	listenUntil Instant // for wakes; LongAgo if the process does not listen
}

func (p *place) wake(inheritedSerial int64) {
	p.woken, p.inheritedSerial = true, max(p.inheritedSerial, inheritedSerial)
}

// asking is told of each Acquire, and returns its position. A position outlives a place
// that lapses, so a process that was slow or cut off does not go to the back.
func (p *place) asking() (position int64) {
	if p.askAt, p.woken = LongAgo, false; p.refusal == nil {
		return 0
	}
	return p.refusal.Reply.Position
}

// refuse notes a refusal, which stands until a wake, the end of the holder's time, or a recheck.
func (s *step) onRefused(c *Call) {
	p := &s.place
	p.early.note(s.now, p.refusal, c)
	p.refusal = c
	switch {
	case c.Reply.Outcome == store.Split: // no wake may be coming, so only the pause counts
		// Unless one came meanwhile: a first split is mostly a release that had yet to reach every server.
		p.woken = p.woken && s.backoff.setbacks == 1
	case c.Place.Patience > 0: // not a try, after which a waiter must ask for a place
		p.askAt = min(s.recheckAfter(c.sent), s.now.add(c.Reply.Wait))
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

func (p *place) spend() { p.refusal, p.served = nil, false }

// tendPlace starts to listen once the process has a place. A release can come before
// the subscription does, so its confirmation is a wake too.
func (s *step) tendPlace() {
	switch p := &s.place; {
	case s.queue.head == nil && (s.closed || s.now >= p.listenUntil):
		*p = place{}
	case s.queue.head == nil:
		// A wake outlives the waiters while their Acquire is in flight, since its refusal
		// would otherwise stand for a caller that comes before the reply does.
		asking := s.conversation.call != nil && s.conversation.call.Op == store.Acquire
		*p = place{listenUntil: min(p.listenUntil, s.now.add(linger).roundDown(lingerSlot)), woken: p.woken && asking, early: early{deaf: p.early.deaf}}
	case p.listenUntil != LongAgo || (p.refusal != nil && p.refusal.Place.Patience > 0):
		p.listenUntil = Never
	}
	if !s.Listens(store.Redisson) { // its next subscription may stand
		s.place.early.deaf[store.Redisson] = false
	}
}

func (p *place) listenEndDue() Instant {
	if p.listenUntil == LongAgo {
		return Never
	}
	return p.listenUntil
}

// Listens reports whether the lock needs Woken events from a channel. Redisson's has a
// message at every release, so it is only for the first in line behind Redisson's lock.
func (l *Lock) Listens(channel store.Channel) bool {
	if c := l.place.refusal; channel == store.Redisson {
		return c != nil && c.Reply.Outcome == store.Foreign
	}
	return l.place.listenUntil != LongAgo
}
