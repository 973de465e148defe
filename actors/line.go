package actors

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A call is a request to the store.
type call struct {
	store.Request
	class  store.Class
	number int64   // 1 for a lock's first call, and so on
	made   instant // it is written later, if the sender is busy
	asker  *Claim  // the head of the queue, for whom an Acquire was made
	actor  *lockActor

	replaces bool // Keep has a new serial, and so may shorten what Redis has
}

// A line is a lock's conversation with the store.
type line struct {
	call    *call         // in flight
	pending store.Pending // of call, until that is known to have been sent
	calls   int64         // made so far

	serial  int64 // the latest that a request has carried
	removed int64 // the highest under which a stake is known to have been removed

	evictable bool // as the latest reply had it

	rtt      time.Duration // of the latest reply
	usualRTT time.Duration // falls at once and rises slowly, so one slow reply buys no long turn
}

func (l *line) busy() bool { return l.call != nil }

// newSerial makes the next request supersede all before it. Whatever those did
// or may yet do, they can neither undo it nor be mistaken for it.
func (l *line) newSerial(now instant, h host) { l.serial = h.nextSerial(now) }

func (l *line) send(now instant, c *call, h host) {
	l.calls++
	c.number, c.made, c.Serial = l.calls, now, l.serial
	// Long enough for a Redisson waiter to hear of a release and answer it.
	c.HeadStart = 5*time.Millisecond + 4*min(l.rtt, 50*time.Millisecond)
	l.call = c
	l.pending = h.start(c)
}

// recallable returns the call in flight, unless it is known to have been sent.
func (l *line) recallable() *call {
	if l.pending == nil {
		return nil
	}
	return l.call
}

// recall reports whether there was a call, and it will now never be sent.
func (l *line) recall() bool {
	recalled := l.pending != nil && l.pending.Recall()
	if l.pending = nil; recalled {
		l.call = nil
	}
	return recalled
}

// holdup returns why the call in flight is still in this process, or nil.
func (l *line) holdup() error {
	if l.pending == nil {
		return nil
	}
	return l.pending.Holdup()
}

// overdue reports whether a reply should have come by now.
func (l *line) overdue(now instant) bool {
	return l.call != nil && now.sub(l.call.made) > 100*time.Millisecond+4*l.rtt
}

// hear reports whether e answers the call in flight.
func (l *line) hear(now instant, e replied) bool {
	if e.call != l.call {
		return false
	}
	l.call, l.pending = nil, nil
	if e.err == nil {
		l.rtt, l.evictable = now.sub(e.sent), e.reply.Evictable
		l.usualRTT = min(l.rtt, cmp.Or(l.usualRTT*5/4, l.rtt))
	}
	return true
}

func (l *line) noteRemoval(serial int64) { l.removed = max(l.removed, serial) }
