package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

const (
	firstPause = 10 * time.Millisecond
	maxPause   = 500 * time.Millisecond
)

// A backoff is an unbroken series of setbacks of one kind: calls that failed, or Redlock votes that
// were split. The zero backoff is no series.
type backoff struct {
	// latest is the call that had the latest setback. It is nil if there is no series.
	latest *Call
	// setbacks is how many the series has had. The pause doubles with each.
	setbacks int
	// began is when the first call of the series was made.
	began Instant
	// until is the end of the pause after the latest setback.
	until Instant
}

// backOff is told of every reply. It ends the series, or plans a pause.
func (s *step) backOff(c *Call) {
	b := &s.backoff
	failed := c.Err != nil
	if !failed && c.Reply.Outcome != store.Split {
		*b = backoff{}
		return
	}

	// A series is also over if no call followed it for a while. Otherwise a fault now and
	// one in ten minutes would count as an outage of ten minutes.
	sameKind := failed == (b.fault() != nil)
	stale := c.Made.sub(b.until) > 4*maxPause
	if !sameKind || stale {
		*b = backoff{began: c.Made}
	}
	b.until = s.now.add(s.pauseAfter(c))
	b.latest = c
	b.setbacks++
}

// pauseAfter returns how long to rest after the setback of c.
func (s *step) pauseAfter(c *Call) time.Duration {
	doubled := firstPause << min(s.backoff.setbacks, 6)
	pause := s.cfg.Jitter(min(doubled, maxPause, s.cfg.Recheck))

	if c.Err == nil && c.Place.Patience == 0 {
		pause += s.timeForRivals(c.Reply.Ahead)
	}

	// The pauses shrink as a holder's time runs out, so a fault that ends just in time costs no hold.
	if s.held() {
		left := validFor(s.tenure.firstExpiry.sub(s.now))
		pause = max(min(pause, left/8), time.Millisecond)
	}
	return pause
}

// timeForRivals returns how long a try that has split a vote stands back for the rivals ahead of it.
//
// Tries have no places to order them. On a slow link the jitter alone would not part them before
// all had given up, so each leaves the time of one vote to each rival ahead. But a try's caller
// waits only for Timeout, so a rival gets no more than a small part of that. Otherwise the last in
// the order would sleep through its time, and report a healthy Redis as silent.
func (s *step) timeForRivals(ahead int) time.Duration {
	each := min(s.conversation.rtt, s.cfg.Timeout/16)
	return time.Duration(ahead) * each
}

// fault returns the error of the latest call, if it failed.
func (b *backoff) fault() error {
	if b.latest == nil {
		return nil
	}
	return b.latest.Err
}
