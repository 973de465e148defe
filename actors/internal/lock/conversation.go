package lock

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A Call is a request to the store, and then what came of it.
type Call struct {
	store.Request // but for its Key
	Class         store.Class
	Made          Instant // it is written later, if the sender is busy

	// The shell sets these.
	Shell any
	Reply store.Reply
	Err   error

	number   int64   // 1 for a lock's first call, and so on
	sent     Instant // no later than its write. It is set by the reply.
	asker    *Claim  // the head of the queue, for whom an Acquire was made
	recalled bool    // that has been tried
	counted  bool    // as a renewal that failed, or was late
}

func (c *Call) releases() bool { return c.Op == store.Release || c.Op == store.Transfer }

// A line is a lock's conversation with the store. Only one call is ever in flight,
// so replies cannot cross.
type conversation struct {
	call  *Call // in flight
	calls int64 // made so far

	serial        int64 // the latest that a request has carried
	grantSerial   int64 // that of the latest Acquire that kept nothing. A tenure or a bar rests on its grant.
	removedSerial int64 // the highest under which a stake is known to have been removed

	doubted   bool // there is reason to ask about the key, which no call has done since
	evictable bool // as the latest reply had it

	rtt      time.Duration // of the latest reply
	usualRTT time.Duration // of the link: it falls at once and rises very slowly
}

// doubt asks for a renewal. It counts even while there is no tenure:
//  1. An Acquire is granted, and its reply is slow.
//  2. An operator breaks the lock, and the notice comes.
//  3. The reply comes. No other notice will.
func (l *conversation) doubt() { l.doubted = true }

// supersede gives the next request a serial above all before it. Whatever those
// did or may yet do, they can neither undo it nor be mistaken for it.
//
// A serial is even, and is the time in Unix microseconds, so that an owner also
// shows since when it has held the lock.
func (s *step) supersede() {
	s.conversation.serial = max(s.conversation.serial+2, s.cfg.Epoch.Add(time.Duration(s.now)).UnixMicro()&^1)
}

func (s *step) submit(c *Call) {
	l := &s.conversation
	if c.Yields {
		c.Since = l.grantSerial // by which the script finds its owner in a hash that is too large to search
	}
	if c.Op == store.Acquire && !s.held() {
		l.grantSerial, l.doubted = l.serial, false
	}
	if c.Keep.Any() || c.StandIn.Owner != "" {
		c.Since = l.grantSerial
	}
	l.call, l.calls, l.doubted = c, l.calls+1, l.doubted && c.Op != store.Renew
	c.number, c.Made, c.Serial = l.calls, s.now, l.serial
	c.Valid = s.validity()
	// Long enough for a Redisson waiter to hear of a release and answer it.
	c.HeadStart = 5*time.Millisecond + 4*min(l.rtt, 50*time.Millisecond)
	s.emit(Submit{c})
}

// validity returns for how much longer Redis must have what a call made now keeps or gives up.
func (s *step) validity() time.Duration {
	if s.held() {
		return max(min(s.tenure.firstExpiry, s.tenure.holders.head.Deadline).sub(s.now), 0)
	}
	if c := s.debt.unlocking.head; c != nil && !s.debt.unsure {
		return max(c.Deadline.sub(s.now), 0)
	}
	return 0
}

func (s *step) recordReply(c *Call) {
	l := &s.conversation
	l.call, c.sent = nil, max(Instant(c.Reply.Sent.Sub(s.cfg.Epoch)), c.Made)
	if c.Err == nil {
		l.rtt, l.evictable = s.now.sub(c.sent), c.Reply.Evictable
	}
	// With replicas, a grant waits for them and a release does not. The turn goes by the grant.
	if c.Err == nil && (!s.cfg.Replicas || c.Counts(c.Reply.Outcome)) {
		l.usualRTT = min(l.rtt, cmp.Or(l.usualRTT+l.usualRTT/64, l.rtt))
	}
}

// recall tries, once, to take back the call in flight. One that has not been sent
// then adds no debt, and pays none.
func (s *step) recall() {
	if c := s.conversation.call; c != nil && !c.recalled {
		c.recalled = true
		s.emit(Recall{c})
	}
}

func (s *step) onRecalled(c *Call) {
	if c != s.conversation.call {
		return // from before a reset
	}
	if s.now >= s.abandonDue() {
		s.forgive(ErrNoRelease)
	}
	s.conversation.call = nil
}

// free reports whether a call could be made now: none is in flight, or only a
// check that may still be recalled.
func (l *conversation) canCall() bool {
	c := l.call
	return c == nil || (c.Op == store.Renew && c.Class == store.Checking && !c.recalled)
}

// overdue reports whether a reply should have come by now.
func (l *conversation) overdue(now Instant) bool {
	return l.call != nil && now.sub(l.call.Made) > 100*time.Millisecond+4*l.rtt
}

// remove ends a tenure whose key this manager has removed itself.
func (s *step) remove(serial int64) {
	s.conversation.removedSerial = max(s.conversation.removedSerial, serial)
	if s.conversation.grantSerial <= serial {
		s.loseAll(true)
	}
}
