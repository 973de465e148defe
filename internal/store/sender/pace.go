package sender

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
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

// A load is an amount of work by class, counted in requests.
type load [store.Classes]int

// A pace decides how much is in the air to one primary. It goes by how much longer
// flights take than the link alone would, so distance never passes for load.
//
// Whatever is in the air is ahead of the next renewal, and a busy Redis serves it all
// first. So late flights halve the window, as in TCP, and the queue stays in this
// process, where holders can pass it.
//
// Any flight may carry any class. If holders had flights to themselves, then on a slow link
// a steady stream of renewals would refill each flight as it landed, and nobody else would leave.
type pace struct {
	limit  int // on flights in the air. The last leaves only when a holder needs it.
	window int // on the load in the air of all but holders. It is one full flight at least.

	flights   int       // in the air
	inAir     load      // what those carry
	lastLeft  time.Time // when the latest left
	manyInAir bool      // more than one request was in the air then

	roundTrip time.Duration // of the link alone: the least that a flight has taken, or 0
	usual     time.Duration // what the latest flights have taken
}

func newPace(limit int) pace { return pace{limit: limit, window: (limit - 1) * flightSize} }

// windowLeft returns how much more the classes below holders may send together. It may be negative.
func (p *pace) windowLeft() int {
	left := p.window
	for _, n := range p.inAir[store.Holding+1:] {
		left -= n
	}
	return left
}

// shareLeft returns how much more a class may send, however full the window is.
func (p *pace) shareLeft(class store.Class) int { return max(classShare-p.inAir[class], 0) }

// hasRoom reports whether a flight may leave with some of what waits.
func (p *pace) hasRoom(waiting *load) bool {
	if waiting[store.Holding] > 0 {
		return p.flights < p.limit
	}
	if p.flights >= p.limit-1 {
		return false
	}
	for class := store.Holding + 1; class < store.Classes; class++ {
		if waiting[class] > 0 && (p.shareLeft(class) > 0 || p.windowLeft() > 0) {
			return true
		}
	}
	return false
}

// allot returns how much of each class the next flight takes. Each gets its share
// first, so that none starves. The rest of the flight goes to the most urgent.
func (p *pace) allot(waiting *load) (taken load) {
	room, window := flightSize, p.windowLeft()
	for class := store.Holding + 1; class < store.Classes; class++ {
		taken[class] = min(waiting[class], p.shareLeft(class))
		room -= taken[class]
		window -= taken[class]
	}
	taken[store.Holding] = min(waiting[store.Holding], room)
	room = max(min(room-taken[store.Holding], window), 0)
	for class := store.Holding + 1; class < store.Classes; class++ {
		more := min(waiting[class]-taken[class], room)
		taken[class] += more
		room -= more
	}
	return taken
}

func (p *pace) busy() bool { return p.usual > busyAfter*p.roundTrip }

// expectsMore reports whether a worker should let other goroutines run before it takes a flight.
//
// Go runs a worker as soon as the first caller has woken it. Of callers that wake together, as at
// a tick or a reply, each would then get a flight and a system call of its own. A lone caller has
// nobody to wait for, a renewal must not, and on a busy link the gap gathers them.
func (p *pace) expectsMore(waiting *load) bool {
	return p.manyInAir && waiting[store.Holding] == 0 && !p.busy()
}

// delay returns how much longer so many requests should wait for more, if that is positive.
func (p *pace) delay(queued int) time.Duration {
	if p.flights == 0 || queued >= fullFlight || !p.busy() {
		return 0
	}
	return flightGap - time.Since(p.lastLeft)
}

func (p *pace) leave(now time.Time, carried *load) {
	p.flights++
	p.lastLeft = now
	total := 0
	for class, n := range carried {
		p.inAir[class] += n
		total += p.inAir[class]
	}
	p.manyInAir = total > 1
}

func (p *pace) land(carried *load, took time.Duration, failed bool) {
	p.flights--
	for class, n := range carried {
		p.inAir[class] -= n
	}
	switch {
	case failed: // its time says nothing of the load
		return
	case p.roundTrip > 0 && took > 2*p.roundTrip+lateAfter:
		if p.window == flightSize { // little of ours was in its way, so the link itself may have slowed
			p.roundTrip += (took - p.roundTrip) / 32
		}
		p.window = max(p.window/2, flightSize)
	default:
		p.window = min(p.window+flightSize, (p.limit-1)*flightSize)
		p.roundTrip = min(cmp.Or(p.roundTrip, took), took)
	}
	p.usual += (took - p.usual) / 8
}
