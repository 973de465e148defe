package actors

import "time"

const (
	firstPause = 10 * time.Millisecond
	maxPause   = 500 * time.Millisecond
)

// A backoff is an unbroken run of setbacks: faults, and votes that Redlock split.
type backoff struct {
	setbacks int
	fault    error   // of the latest call, if it failed
	began    instant // when the first of the calls that failed was made
	latest   instant // when the latest setback came
	until    instant // no call before this
}

// begin is told of each call. A run that nobody went on with is over, or a
// fault now and one in ten minutes would count as an outage of ten minutes.
func (b *backoff) begin(now instant) {
	if b.setbacks > 0 && now.sub(b.latest) > 4*maxPause {
		b.succeed()
	}
}

func (b *backoff) succeed() { *b = backoff{} }

func (b *backoff) fail(now, made instant, err error, pause time.Duration) {
	if b.fault == nil {
		b.began = made
	}
	b.setbacks, b.fault, b.latest, b.until = b.setbacks+1, err, now, now.add(pause)
}

// splitVote starts the count afresh after a fault, which is no vote.
func (b *backoff) splitVote(now instant, pause time.Duration) {
	if b.fault != nil {
		b.succeed()
	}
	b.setbacks, b.fault, b.latest, b.until = b.setbacks+1, nil, now, now.add(pause)
}

// split reports whether the latest reply was a split vote.
func (b *backoff) split() bool { return b.setbacks > 0 && b.fault == nil }

// hurry ends the pause: there is news, or something new to ask.
func (b *backoff) hurry() { b.until = longAgo }

// outage returns how long the calls have all been failing.
func (b *backoff) outage(now instant) time.Duration {
	if b.fault == nil {
		return 0
	}
	return now.sub(b.began)
}

// nextPause doubles with each setback.
func (b *backoff) nextPause() time.Duration { return min(firstPause<<min(b.setbacks, 6), maxPause) }

// pause returns how long to rest after a setback. While the lock is held the pauses
// shrink toward the first loss, so that a fault that ends just in time costs nothing.
func (l *lock) pause(now instant) time.Duration {
	pause := l.host.jitter(min(l.backoff.nextPause(), l.cfg.Recheck))
	if l.tenure != nil {
		pause = max(min(pause, validFor(l.tenure.firstExpiry.sub(now))/8), time.Millisecond)
	}
	return pause
}
