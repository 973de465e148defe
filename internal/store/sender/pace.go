package sender

import (
	"cmp"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

const (
	// The link is busy if flights take more than busyAfter times its own round trip. They have then
	// spent most of their time in a queue, so Redis or this process is short of CPU. A link with a real
	// delay must not pass for busy too soon, since a wait there costs more time than it saves.
	busyAfter = 6
	// On a busy link, and only there, a few requests wait for the flight before them, since a call
	// costs both sides as much as several names do. They wait until flightGap after it left, at most.
	flightGap = 2 * time.Millisecond
	// As many as fullFlight requests never wait so, so that Redis has work while this process reads replies.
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
//
// Sender.mu guards it.
type pace struct {
	// limit is the most flights in the air. The last of them leaves only when a holder needs it.
	limit int
	// window is the most load that all classes but Holding may have in the air together, unless a
	// class is within its classShare. It lies between flightSize and maxWindow.
	window int

	flights   int       // how many are in the air
	inAir     load      // what those carry
	lastLeft  time.Time // when the latest flight left
	manyInAir bool      // more than one request was in the air once it had left

	// roundTrip is what the link alone takes: the least that a flight has taken, raised slowly if
	// the link seems to have slowed. It is 0 until a flight has succeeded.
	roundTrip time.Duration
	// usual is a moving average of what the latest flights have taken.
	usual time.Duration
}

func newPace(limit int) pace {
	p := pace{limit: limit}
	p.window = p.maxWindow()
	return p
}

// maxWindow is what fills all flights but the one that is kept for holders.
func (p *pace) maxWindow() int { return (p.limit - 1) * flightSize }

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
	room := flightSize
	window := p.windowLeft()
	for class := store.Holding + 1; class < store.Classes; class++ {
		taken[class] = min(waiting[class], p.shareLeft(class))
		room -= taken[class]
		window -= taken[class]
	}

	taken[store.Holding] = min(waiting[store.Holding], room)
	room -= taken[store.Holding]

	room = max(min(room, window), 0) // the window binds all but holders
	for class := store.Holding + 1; class < store.Classes; class++ {
		more := min(waiting[class]-taken[class], room)
		taken[class] += more
		room -= more
	}
	return taken
}

// busy reports whether Redis or this process seems short of CPU: see busyAfter.
func (p *pace) busy() bool { return p.usual > busyAfter*p.roundTrip }

// expectsMore reports whether a worker should let other goroutines run before it takes a flight.
//
// Go runs a worker as soon as the first caller has woken it. Of callers that wake together, as at
// a tick or a reply, each would then get a flight and a system call of its own. A lone caller has
// nobody to wait for, a renewal must not, and on a busy link flightGap gathers them.
func (p *pace) expectsMore(waiting *load) bool {
	return p.manyInAir && waiting[store.Holding] == 0 && !p.busy()
}

// delay returns how much longer the queued requests should wait for more to join them. If it is
// not positive, they may leave now.
func (p *pace) delay(queued int) time.Duration {
	if p.flights == 0 || queued >= fullFlight || !p.busy() {
		return 0
	}
	return flightGap - time.Since(p.lastLeft)
}

// leave records that a flight has left.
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

// land records that a flight has landed, and adjusts the window by how long it took.
func (p *pace) land(carried *load, took time.Duration, failed bool) {
	p.flights--
	for class, n := range carried {
		p.inAir[class] -= n
	}
	if failed {
		return // its time says nothing of the load
	}
	late := p.roundTrip > 0 && took > 2*p.roundTrip+lateAfter
	if late {
		if p.window == flightSize { // little of ours was in its way, so the link itself may have slowed
			p.roundTrip += (took - p.roundTrip) / 32
		}
		p.window = max(p.window/2, flightSize)
	} else {
		p.window = min(p.window+flightSize, p.maxWindow())
		p.roundTrip = min(cmp.Or(p.roundTrip, took), took)
	}
	p.usual += (took - p.usual) / 8
}
