package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A Call is a request to the store, and then what came of it.
type Call struct {
	// Request is what is asked. The shell fills in its Key.
	store.Request
	// Class says how urgent the call is. The sender sends lower classes first.
	Class store.Class
	// Made is when the lock made the call. It is written later than that if the sender is busy.
	Made Instant

	// Shell is the shell's own record of the call. The lock never looks at it.
	Shell any
	// Reply is set by the shell before it sends Replied. It counts only if Err is nil, but for its Sent.
	Reply store.Reply
	// Err is set with Reply. It says why the call has no outcome: it may have run, or not.
	Err error

	// number is 1 for a lock's first call, 2 for its second, and so on.
	number int64
	// sent is no later than the call's write, and no earlier than Made. A lease counts from it.
	// It is set when the reply comes.
	sent Instant
	// asker is the head of the queue, for whom an Acquire was made. It is nil for other calls.
	asker *Claim
	// recalled says that the lock has tried to take the call back.
	recalled bool
	// counted says that the call has been reported as a renewal that failed, or was late.
	counted bool
}

func (c *Call) releases() bool { return c.Op == store.Release || c.Op == store.Transfer }

// A conversation is a lock's exchange with the store. Only one call is ever in flight,
// so replies cannot cross.
type conversation struct {
	// call is the one in flight, or nil.
	call *Call
	// calls is how many have been made so far.
	calls int64

	// serial is the one that the next request carries, unless supersede raises it first. It never falls.
	serial int64
	// grantSerial is that of the latest Acquire that was made with no tenure. Any tenure or stand-in
	// of the process comes from that Acquire's grant. It is never above serial.
	grantSerial int64
	// removedSerial is the highest under which this manager has removed a stake of its own.
	// While there is a tenure, it is below grantSerial.
	removedSerial int64

	// doubted says that there is reason to ask about the key, and that no call has done so since.
	doubted bool
	// evictable says that the server may evict the key, going by the latest reply.
	evictable bool

	// rtt is the round trip of the latest reply. It is 0 before the first.
	rtt time.Duration
	// usualRTT is the round trip of the link itself. It falls at once to that of a faster
	// reply, and rises very slowly.
	usualRTT time.Duration
}

// doubt asks for a renewal. It counts even while there is no tenure:
//  1. An Acquire is granted, and its reply is slow.
//  2. An operator breaks the lock, and the notice comes.
//  3. The reply comes. No other notice will.
func (v *conversation) doubt() { v.doubted = true }

// supersede gives the next request a serial above all before it. Whatever those
// did or may yet do, they can neither undo it nor be mistaken for it.
//
// A serial is even, and is the time in Unix microseconds, so that an owner also
// shows since when it has held the lock.
func (s *step) supersede() {
	micros := s.cfg.Epoch.Add(time.Duration(s.now)).UnixMicro()
	even := micros &^ 1
	s.conversation.serial = max(s.conversation.serial+2, even)
}

// submit fills in what every call says, and puts it in flight.
func (s *step) submit(c *Call) {
	v := &s.conversation

	// A call that gives up a key names the old grant. By that the script finds its owner in a
	// hash that is too large to search.
	if c.Yields {
		c.Since = v.grantSerial
	}
	if c.Op == store.Acquire && !s.held() {
		v.grantSerial = v.serial
		v.doubted = false // that was about an earlier key
	}
	if c.Keep.Any() || c.StandIn.Owner != "" {
		c.Since = v.grantSerial
	}
	if c.Op == store.Renew {
		v.doubted = false
	}

	v.call = c
	v.calls++
	c.number = v.calls
	c.Made = s.now
	c.Serial = v.serial
	c.Valid = s.validity()
	// This is long enough for a Redisson waiter to hear of a release and answer it.
	c.HeadStart = 5*time.Millisecond + 4*min(v.rtt, 50*time.Millisecond)
	s.emit(Submit{c})
}

// validity returns for how much longer Redis must have what a call made now keeps or gives up.
// If the call finds it gone sooner, the store knows that Redis has lost a key.
func (s *step) validity() time.Duration {
	if s.held() {
		until := min(s.tenure.firstExpiry, s.tenure.holders.head.Deadline)
		return max(until.sub(s.now), 0)
	}
	if c := s.debt.unlocking.head; c != nil && !s.debt.unsure {
		return max(c.Deadline.sub(s.now), 0)
	}
	return 0
}

// recordReply ends the call in flight, and learns from it how fast the link is.
func (s *step) recordReply(c *Call) {
	v := &s.conversation
	v.call = nil
	written := Instant(c.Reply.Sent.Sub(s.cfg.Epoch))
	c.sent = max(written, c.Made)
	if c.Err != nil {
		return
	}
	v.rtt = s.now.sub(c.sent)
	v.evictable = c.Reply.Evictable

	// With replicas, a grant waits for them and a release does not. The turn goes by the grant.
	if s.cfg.Replicas && !c.Counts(c.Reply.Outcome) {
		return
	}
	if v.usualRTT == 0 {
		v.usualRTT = v.rtt
	} else {
		v.usualRTT = min(v.rtt, v.usualRTT+v.usualRTT/64)
	}
}

// recall tries, once, to take back the call in flight. If it has not been sent, it then
// neither adds to the debt nor pays any.
func (s *step) recall() {
	if c := s.conversation.call; c != nil && !c.recalled {
		c.recalled = true
		s.emit(Recall{c})
	}
}

func (s *step) onRecalled(c *Call) {
	if c != s.conversation.call {
		return // it was made before a reset
	}
	if s.now >= s.abandonDue() {
		s.forgive(ErrNoRelease)
	}
	s.conversation.call = nil
}

// canCall reports whether a call could be made now: none is in flight, or only a
// check that may still be recalled.
func (v *conversation) canCall() bool {
	c := v.call
	if c == nil {
		return true
	}
	isCheck := c.Op == store.Renew && c.Class == store.Checking
	return isCheck && !c.recalled
}

// overdue reports whether a reply should have come by now.
func (v *conversation) overdue(now Instant) bool {
	return v.call != nil && now.sub(v.call.Made) > 100*time.Millisecond+4*v.rtt
}

// remove ends a tenure whose key this manager has removed itself. The serial is remembered,
// since the reply that grants that key may still be on its way: see accept.
func (s *step) remove(serial int64) {
	s.conversation.removedSerial = max(s.conversation.removedSerial, serial)
	if s.conversation.grantSerial <= serial {
		s.loseAll(true)
	}
}
