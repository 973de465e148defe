package feed

import "time"

// minLinger is the least time for which an idle feed keeps its connection.
const minLinger = 1500 * time.Millisecond

// A linger says how long a feed keeps its connection once it is idle. A process that
// waits once leaves nothing behind for long. One that waits every few seconds learns to keep
// its connection in between. A linger outlasts its feed, and the subscriber's mutex guards it.
type linger struct {
	// leftAt is when a channel last lost its last listener. It is zero if none has.
	leftAt time.Time
	// learned is twice the latest idle gap that cost a connection, and at most maxStaleAge. It is 0
	// at first, and again after a gap that was too long to bridge.
	learned time.Duration
}

// limit returns how long to keep the connection.
func (l *linger) limit() time.Duration { return max(minLinger, l.learned) }

// end returns when the linger is over, if the feed is idle and stays so.
func (l *linger) end() time.Time { return l.leftAt.Add(l.limit()) }

// resume notes that an idle feed has a subscription again, and learns from the gap.
func (l *linger) resume(now time.Time) {
	gap := now.Sub(l.leftAt)
	switch {
	case gap >= maxStaleAge:
		l.learned = 0
	case gap >= l.limit():
		l.learned = min(2*gap, maxStaleAge)
	}
}

// lingerFor returns the linger of a new feed. It also forgets the lingers of feeds that have been
// gone for so long that resume would reset them. The caller holds mu.
func (s *Subscriber) lingerFor(key feedKey) *linger {
	for other, l := range s.lingers {
		if s.feeds[other] == nil && time.Since(l.leftAt) >= maxStaleAge {
			delete(s.lingers, other)
		}
	}
	if s.lingers[key] == nil {
		s.lingers[key] = new(linger)
	}
	return s.lingers[key]
}
