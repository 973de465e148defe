package sender

import (
	"cmp"
	"time"
)

const (
	// A flight that takes busyAfter times the link's own round trip has spent most of that
	// in a queue, so Redis or this process is short of CPU. Only then do a few requests
	// wait for the flight before them, since a call costs both as much as several names.
	// They wait for flightGap at most. A fullFlight never does, so that Redis has work
	// while this process reads replies.
	busyAfter  = 3
	flightGap  = 2 * time.Millisecond
	fullFlight = 64

	// A flight is late if it takes this much more than two of the link's round trips.
	lateAfter = 100 * time.Millisecond
)

// A pace decides how much is in the air to one primary. It goes by how much longer
// flights take than the link alone would, so distance never passes for load.
//
// Whatever is in the air is ahead of the next renewal, and a busy Redis serves it all
// first. So late flights halve the window, as in TCP, and the queue stays in this
// process, where holders can pass it.
type pace struct {
	limit  int // on flights; the last is kept for holders
	window int // on open flights, which carry more than holders

	flights, open int // in the air
	lastLeft      time.Time

	roundTrip time.Duration // of the link alone: the least that a flight has taken, or 0
	usual     time.Duration // what the latest flights have taken
}

func newPace(limit int) pace { return pace{limit: limit, window: limit - 1} }

func (p *pace) hasRoom() bool           { return p.open < p.window && p.flights < p.limit-1 }
func (p *pace) hasRoomForHolders() bool { return p.flights < p.limit }

// delay returns how much longer so many requests should wait for more, if that is positive.
func (p *pace) delay(queued int) time.Duration {
	if p.flights == 0 || queued >= fullFlight || p.usual <= busyAfter*p.roundTrip {
		return 0
	}
	return flightGap - time.Since(p.lastLeft)
}

// leave reports whether the flight is an open one.
func (p *pace) leave(now time.Time) (open bool) {
	if open = p.hasRoom(); open {
		p.open++
	}
	p.flights, p.lastLeft = p.flights+1, now
	return open
}

func (p *pace) land(open bool, took time.Duration, failed bool) {
	if p.flights--; open {
		p.open--
	}
	switch {
	case failed: // its time says nothing of the load
		return
	case p.roundTrip > 0 && took > 2*p.roundTrip+lateAfter:
		if p.window == 1 { // little of ours was in its way, so the link itself may have slowed
			p.roundTrip += (took - p.roundTrip) / 32
		}
		p.window = max(p.window/2, 1)
	default:
		p.window = min(p.window+1, p.limit-1)
		p.roundTrip = min(cmp.Or(p.roundTrip, took), took)
	}
	p.usual += (took - p.usual) / 8
}
