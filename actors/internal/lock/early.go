package lock

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// When no message can come, a waiter asks sooner than Recheck.
//
// That is so while its subscription does not stand, as behind a proxy or with no right to
// the channel, and behind a lock such as redsync's, whose release nobody announces.
//
// It waits a small part of the time for which the same holder, or the same process at
// the head of the queue, has been in its way. A short hold is thus followed closely, and a
// long one costs about 40 more calls in all. Counting from the start of the wait would not do:
//
//  1. A process that has waited long is asleep when the lock is free for it.
//  2. All behind it have then waited longer, and sleep longer still.
const (
	// earlyPart is that small part: a sixth, which the jitter makes an eighth on average.
	earlyPart     = 6
	minEarlyPause = 3 * time.Millisecond

	// pausePerPlace is added for each process ahead in the queue. None is served much
	// faster, and so those at the back do not ask as often as the first.
	pausePerPlace = time.Millisecond
)

// early is what a place needs in order to ask early. Its instants mean something only
// while the place has a refusal.
type early struct {
	// deaf says, for each store.Channel, that the process listens there but its subscription has failed.
	deaf [2]bool

	// began is when the first refusal since the last grant came.
	began Instant
	// changed is when a refusal first named what is in the way now. It is never before began.
	changed Instant
	// at is when the next early ask is due. It is LongAgo if none has been planned since the latest refusal.
	at Instant
}

// inTheWay names the holder of a refusal, or else the process for which the lock is kept.
func inTheWay(refusal *Call) string { return cmp.Or(refusal.Reply.First, refusal.Reply.Holder.Owner) }

// note is told of each refusal, with the one before it, which may be nil.
func (e *early) note(now Instant, before, refusal *Call) {
	if before == nil {
		e.began = now
	}
	if before == nil || inTheWay(before) != inTheWay(refusal) {
		e.changed = now
	}
	e.at = LongAgo
}

// awaitsNoMessage reports whether the process has a place, and would not be told when the lock is free for it.
func (p *place) awaitsNoMessage() bool {
	if !p.inRedis() {
		return false
	}
	switch p.refusal.Reply.Outcome {
	case store.Unannounced:
		return true
	case store.Foreign:
		return p.early.deaf[store.Redisson]
	}
	return p.early.deaf[store.Own]
}

// askEarly brings the next recheck forward when that is due, and returns when to look again.
// An ask that the process cannot afford is left out.
func (s *step) askEarly() Instant {
	p := &s.place
	e := &p.early
	if !p.awaitsNoMessage() || p.askAt <= s.now {
		return Never
	}
	due := e.at != LongAgo && s.now >= e.at
	if due && s.cfg.MayAskEarly(s.now, s.now.sub(e.began)) {
		p.askAt = s.now
		return Never
	}
	if s.now >= e.at { // none is planned, or the one that was due has been left out
		unchangedFor := s.now.sub(e.changed)
		pause := s.cfg.Jitter(max(unchangedFor/earlyPart, minEarlyPause))
		pause += time.Duration(p.refusal.Reply.Ahead) * pausePerPlace
		e.at = s.now.add(pause)
	}
	return e.at
}
