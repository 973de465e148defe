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
	primary string
	confirm bool
}

// A route is the queue and the workers of one destination. Each worker has at
// most one flight in the air.
type route struct {
	destination
	sender *Sender
	queue  queue
	fault  error // of the last flight, if the server is failing

	pace         pace
	gap          *time.Timer // lets a flight leave that was held back
	workers      int
	idle         int
	workerCalled bool // a worker is on its way to the queue
	wake         sync.Cond
	retire       *time.Timer
	era          int // a worker that is idle when this changes ends
}

func newRoute(s *Sender, dest destination) *route {
	r := &route{destination: dest, sender: s, pace: newPace(maxFlights)}
	r.wake.L = &s.mu
	if s.replicas > 0 {
		r.pace = newPace(maxFlights / 2) // the primary has two routes
	}
	return r
}

// due reports whether a flight should leave now.
func (r *route) due() bool { return r.queue.len > 0 && r.hasRoom() && r.pace.delay(r.queue.len) <= 0 }

func (r *route) hasRoom() bool { return r.pace.hasRoom(&r.queue.waiting) }

// callWorker calls a worker if a flight is due. It calls only one at a time, so that
// what is submitted until that one arrives leaves together.
func (r *route) callWorker() {
	switch {
	case r.workerCalled:
	case !r.due():
		r.awaitGap()
	case r.idle > 0:
		r.workerCalled = true
		r.wake.Signal()
	case r.workers < r.pace.limit && r.sender.link.Go(r.work):
		r.workerCalled = true
		if r.workers++; r.workers == 1 {
			r.retire = time.AfterFunc(endIdleEvery, r.endIdleWorkers)
		}
	}
}

// awaitGap sets the timer, if it is only the gap that keeps a flight back.
func (r *route) awaitGap() {
	if r.queue.len > 0 && r.gap == nil && r.hasRoom() {
		r.gap = time.AfterFunc(r.pace.delay(r.queue.len), func() {
			r.sender.mu.Lock()
			defer r.sender.mu.Unlock()
			r.gap = nil
			r.callWorker()
		})
	}
}

func (r *route) work() {
	s := r.sender
	f := flight{sender: s, confirm: r.confirm}
	s.mu.Lock()
	for r.awaitDue() {
		yield := r.pace.expectsMore(&r.queue.waiting)
		s.mu.Unlock()
		if yield {
			runtime.Gosched()
		}
		traits, err := s.link.Connect(s.timeoutContext()) // before the take, so that requests can be recalled meanwhile
		s.mu.Lock()
		s.connected, r.workerCalled = err == nil, false
		if !r.due() {
			continue
		}
		r.fill(&f, err == nil)
		r.callWorker()
		s.mu.Unlock()
		fault := f.fly(traits, err)
		s.mu.Lock()
		r.pace.land(&f.carried, time.Since(f.sent), fault != nil)
		r.fault = fault
		if errors.Is(fault, os.ErrDeadlineExceeded) {
			r.failQueries(fault)
		}
	}
	if r.workers--; r.workers == 0 {
		r.retire.Stop()
		delete(s.routes, r.destination)
	}
	s.mu.Unlock()
}

// fill moves to f what the pace allows of the queue.
func (r *route) fill(f *flight, connected bool) {
	wanted := r.queue.waiting // if connecting failed, they have all waited for that attempt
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
	for era := r.era; r.sender.link.Context().Err() == nil; {
		if r.due() {
			return true
		}
		if r.workerCalled = false; r.era != era {
			break
		}
		r.idle++
		r.wake.Wait()
		r.idle--
	}
	return false
}

func (r *route) endIdleWorkers() {
	r.sender.mu.Lock()
	defer r.sender.mu.Unlock()
	if r.workers > 0 {
		r.era++
		r.wake.Broadcast()
		r.retire.Reset(endIdleEvery)
	}
}
