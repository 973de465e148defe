package sender

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// endIdleEvery is how often the workers that are idle end.
const endIdleEvery = time.Second

// A destination is what the requests of one flight have in common. Keeping them
// apart means that a frozen primary holds up no other, and that no release waits
// behind a WAIT for a frozen replica.
type destination struct {
	primary string // as the link's Route names it
	confirm bool   // replicas must confirm the writes
}

// A route is the queue and the workers of one destination. Each worker has at
// most one flight in the air.
//
// Sender.mu guards it. Its methods are called with that held, but for work and the timers'
// functions, which take it themselves.
type route struct {
	destination
	sender *Sender
	queue  queue
	fault  error // what the flight that landed last found wrong with the server, or nil

	pace pace
	// gap calls a worker once pace.delay is over. It is nil while no such timer runs.
	gap *time.Timer

	workers int // how many goroutines are in work; at most pace.limit
	idle    int // how many of those wait for wake
	// workerCalled says that a worker is on its way to the queue, so that no other need be called.
	workerCalled bool
	wake         sync.Cond // on which idle workers wait

	// idleTimer calls endIdleWorkers, for as long as there are workers.
	idleTimer *time.Timer
	// idleTicks counts those calls. A worker that is idle when it changes ends.
	idleTicks int
}

func newRoute(s *Sender, dest destination) *route {
	flights := maxFlights
	if s.replicas > 0 {
		flights /= 2 // the primary has two routes: one whose writes are confirmed, and one whose are not
	}
	r := &route{destination: dest, sender: s, pace: newPace(flights)}
	r.wake.L = &s.mu
	return r
}

// due reports whether a flight should leave now.
func (r *route) due() bool { return r.queue.len > 0 && r.hasRoom() && r.pace.delay(r.queue.len) <= 0 }

func (r *route) hasRoom() bool { return r.pace.hasRoom(&r.queue.waiting) }

// callWorker wakes or starts a worker if a flight is due. It calls only one at a time, so that
// what is submitted until that one arrives leaves together.
func (r *route) callWorker() {
	switch {
	case r.workerCalled:
	case !r.due():
		r.setGapTimer()
	case r.idle > 0:
		r.workerCalled = true
		r.wake.Signal()
	case r.workers < r.pace.limit:
		r.startWorker()
	}
}

// startWorker adds a worker, unless the link is closed.
func (r *route) startWorker() {
	started := r.sender.link.Go(r.work)
	if !started {
		return
	}
	r.workerCalled = true
	r.workers++
	if r.workers == 1 {
		r.idleTimer = time.AfterFunc(endIdleEvery, r.endIdleWorkers)
	}
}

// setGapTimer has a worker called later, if only pace.delay keeps a flight from leaving.
func (r *route) setGapTimer() {
	if r.queue.len > 0 && r.gap == nil && r.hasRoom() {
		r.gap = time.AfterFunc(r.pace.delay(r.queue.len), func() {
			r.sender.mu.Lock()
			defer r.sender.mu.Unlock()
			r.gap = nil
			r.callWorker()
		})
	}
}

// work is a worker's goroutine. It sends one flight after another, until it is ended for being
// idle or the link closes. The last worker to end deletes the route.
func (r *route) work() {
	s := r.sender
	f := flight{sender: s, confirm: r.confirm}
	s.mu.Lock()
	for r.awaitDue() {
		r.sendFlight(&f)
	}
	r.workers--
	if r.workers == 0 {
		r.idleTimer.Stop()
		delete(s.routes, r.destination)
	}
	s.mu.Unlock()
}

// sendFlight connects, and then sends what is still due, as f. It returns when that has landed.
// It unlocks Sender.mu while it connects, and while the flight is in the air.
func (r *route) sendFlight(f *flight) {
	s := r.sender
	expectsMore := r.pace.expectsMore(&r.queue.waiting)

	s.mu.Unlock()
	if expectsMore {
		runtime.Gosched()
	}
	// The entries stay in the queue until this returns, so that they can be recalled meanwhile.
	traits, connectErr := s.link.Connect(s.timeoutContext())
	s.mu.Lock()

	connected := connectErr == nil
	s.connected = connected
	r.workerCalled = false
	if !r.due() {
		return
	}
	r.fill(f, connected)
	r.callWorker() // for what did not fit

	s.mu.Unlock()
	fault := f.fly(traits, connectErr)
	s.mu.Lock()

	failed := fault != nil
	r.pace.land(&f.carried, time.Since(f.sent), failed)
	r.fault = fault
	if errors.Is(fault, os.ErrDeadlineExceeded) {
		r.failQueries(fault)
	}
}

// fill moves into f as much of the queue as the pace allows. If connecting has failed it moves
// the whole queue, since every entry has waited for that attempt, and is to fail with it.
func (r *route) fill(f *flight, connected bool) {
	wanted := r.queue.waiting
	if connected {
		wanted = r.pace.allot(&r.queue.waiting)
	}
	now := time.Now()
	f.entries, f.carried = r.queue.take(f.entries[:0], wanted)
	r.pace.leave(now, &f.carried)
	s := r.sender
	for _, e := range f.entries {
		if e.query != nil {
			s.queries++
		} else {
			s.waited += now.Sub(s.epoch) - e.submitted
		}
	}
}

// failQueries tells the queued queries that the server is silent. They have no timers of their
// own, and flight by flight the last of 100,000 would hear of an outage a minute late.
func (r *route) failQueries(silence error) {
	err := errs.WithUnsent(silence, true)
	for e := range r.queue.all {
		if e.query != nil {
			r.queue.remove(e)
			e.fail(err)
		}
	}
}

// awaitDue waits until a flight is due, or reports false if the worker should end.
func (r *route) awaitDue() bool {
	ticksAtStart := r.idleTicks
	for r.sender.link.Context().Err() == nil {
		if r.due() {
			return true
		}
		r.workerCalled = false // if this worker was called, it has found nothing to take
		if r.idleTicks != ticksAtStart {
			return false
		}
		r.idle++
		r.wake.Wait()
		r.idle--
	}
	return false
}

// endIdleWorkers has the workers that are idle now end, and sets its own timer again.
func (r *route) endIdleWorkers() {
	r.sender.mu.Lock()
	defer r.sender.mu.Unlock()
	if r.workers > 0 {
		r.idleTicks++
		r.wake.Broadcast()
		r.idleTimer.Reset(endIdleEvery)
	}
}
