package lock

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

const (
	firstPause = 10 * time.Millisecond
	maxPause   = 500 * time.Millisecond
)

// A backoff is an unbroken run of setbacks of one kind: faults, or votes that Redlock split.
type backoff struct {
	latest   *Call // nil if there is no run
	setbacks int
	began    Instant // when the first of the calls was made
	until    Instant // the end of the pause after the latest
}

// backOff is told of every reply.
func (s *step) backOff(c *Call) {
	b := &s.backoff
	if c.Err == nil && c.Reply.Outcome != store.Split {
		*b = backoff{}
		return
	}
	// A run that nobody went on with is over, or a fault now and one in ten minutes
	// would count as an outage of ten minutes.
	if (b.fault() == nil) != (c.Err == nil) || c.Made.sub(b.until) > 4*maxPause {
		*b = backoff{began: c.Made}
	}
	pause := s.cfg.Jitter(min(firstPause<<min(b.setbacks, 6), maxPause, s.cfg.Recheck))
	if c.Err == nil && c.Place.Patience == 0 {
		// Tries have no places to order them. On a slow link the jitter alone would not part
		// them before all had given up, so each leaves the time of one vote to each rival ahead.
		pause += time.Duration(c.Reply.Ahead) * min(s.conversation.rtt, maxPause)
	}
	if s.held() { // the pauses shrink toward the first loss, so a fault that ends just in time costs nothing
		pause = max(min(pause, validFor(s.tenure.firstExpiry.sub(s.now))/8), time.Millisecond)
	}
	b.latest, b.setbacks, b.until = c, b.setbacks+1, s.now.add(pause)
}

// fault returns the error of the latest call, if it failed.
func (b *backoff) fault() error {
	if b.latest == nil {
		return nil
	}
	return b.latest.Err
}
