package sender

import (
	"cmp"
	"time"
)

const (
	// Below lightLoad requests in the air, neither Redis nor this process is busy, and a
	// request leaves at once. Above it, a few requests wait for more, since a call costs
	// both sides as much as several names. They wait for flightGap at most.
	lightLoad = 8
	flightGap = 750 * time.Microsecond
	// A fullFlight never waits, so that Redis has work while this process reads replies.
	fullFlight = 48

	// A flight is late if it takes this much more than two of the link's round trips.
	lateAfter = 100 * time.Millisecond
)

// A pace decides how much is in the air to one primary.
//
// Whatever is in the air is ahead of the next renewal. On a slow link that costs
// nothing, but a Redis that is short of CPU serves it all first. So late flights halve
// the window, as in TCP, and the queue stays in this process, where holders can pass it.
type pace struct {
	limit  int // on flights; the last is kept for holders
	window int // on flights that carry others

	air       load
	roundTrip time.Duration // of the link itself: the least of late, or 0
	overdue   bool          // what is held back has waited enough
}

// A load is what one flight has, or all that are in the air.
type load struct {
	flights, requests int
	open              int // the flights that are not kept for holders
}

func newPace(limit int) pace { return pace{limit: limit, window: limit - 1} }

func (p *pace) hasRoom() bool           { return p.air.open < p.window && p.air.flights < p.limit-1 }
func (p *pace) hasRoomForHolders() bool { return p.air.flights < p.limit }

// holdsBack reports whether so many requests should wait for more. The busier the
// link is, the more it takes.
func (p *pace) holdsBack(queued int) bool {
	return !p.overdue && queued < min(fullFlight, p.air.requests-lightLoad)
}

// leave returns what to pass to land.
func (p *pace) leave(requests int) load {
	l := load{flights: 1, requests: requests}
	if p.hasRoom() {
		l.open = 1
	}
	p.air, p.overdue = load{p.air.flights + 1, p.air.requests + requests, p.air.open + l.open}, false
	return l
}

func (p *pace) land(l load, took time.Duration, failed bool) {
	p.air = load{p.air.flights - 1, p.air.requests - l.requests, p.air.open - l.open}
	switch {
	case failed: // its time says nothing of the load
	case p.roundTrip > 0 && took > 2*p.roundTrip+lateAfter:
		if p.window == 1 { // little of ours was in its way, so the link itself may have slowed
			p.roundTrip += (took - p.roundTrip) / 32
		}
		p.window = max(p.window/2, 1)
	default:
		p.window = min(p.window+1, p.limit-1)
		p.roundTrip = min(cmp.Or(p.roundTrip, took), took)
	}
}
