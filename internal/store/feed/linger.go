package feed

import "time"

// minLinger is how long a feed keeps its connection once no name is watched, unless it has learnt better.
const minLinger = 1500 * time.Millisecond

// A linger says how long a feed keeps its connection once no name is watched. A process that
// waits once leaves nothing behind for long. One that waits every few seconds learns to keep
// its connection in between. A linger outlasts its feed, and the subscriber's mutex guards it.
type linger struct {
	leftAt time.Time     // when a name was last given up
	learnt time.Duration // twice the longest gap that cost a connection, since one too long to bridge
}

// limit returns how long to keep the connection.
func (l *linger) limit() time.Duration { return max(minLinger, l.learnt) }

// resume notes that a name is watched, after a gap in which none was.
func (l *linger) resume(now time.Time) {
	switch gap := now.Sub(l.leftAt); {
	case gap >= maxStaleAge:
		l.learnt = 0
	case gap >= l.limit():
		l.learnt = min(2*gap, maxStaleAge)
	}
}

// lingerFor returns the linger of a new feed, and forgets those that have nothing left to teach.
// The caller holds mu.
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
