// Package sender decides what goes on the wire next, and how much is in flight.
//
// Requests queue by primary and by class. A worker takes what already waits, most
// urgent first, and sends it as one flight: a pipeline of script calls, each for
// many names. On an idle link a request goes at once, and batches grow only from
// what comes while a flight is in the air. A request costs no goroutine and no
// timer, and can be recalled until its flight leaves.
package sender

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// Order means something only if little is in flight, and a slow link is full
// only if much is. These let 4,096 requests share a round trip.
const (
	maxFlights = 8   // to one primary
	flightSize = 512 // requests
	// classShare is the room in a flight that no higher class may take from a lower.
	classShare = flightSize / 16
)

var errConnecting = errors.New("no connection yet")

// A Sender is a store.Sender on one link.
type Sender struct {
	link    *link.Link
	epoch   time.Time
	timeout atomic.Pointer[sharedTimeout]

	mu        sync.Mutex // guards every route and entry, and is never held for a Receiver
	routes    map[destination]*route
	connected bool
	waited    time.Duration
}

// New returns a Sender that works until l is closed. What is queued then is never answered.
func New(l *link.Link) *Sender {
	s := &Sender{link: l, epoch: time.Now(), routes: map[destination]*route{}}
	context.AfterFunc(l.Context(), s.retireAll)
	return s
}

// Submit implements store.Sender.
func (s *Sender) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	e := &entry{req: req, to: to, class: class, submitted: time.Since(s.epoch)}
	dest := destination{primary: s.link.Route(req.Key), confirm: s.link.Replicas > 0 && req.Counts(store.Done)}

	s.mu.Lock()
	defer s.mu.Unlock()
	if e.route = s.routes[dest]; e.route == nil {
		e.route = newRoute(s, dest)
		s.routes[dest] = e.route
	}
	e.route.queue.push(e)
	e.route.summon()
	return e
}

// Recall implements store.Pending.
func (e *entry) Recall() bool {
	s := e.route.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	queued := e.next != nil
	if queued {
		e.route.queue.remove(e)
	}
	return queued
}

// Holdup implements store.Pending.
func (e *entry) Holdup() error {
	r := e.route
	r.sender.mu.Lock()
	defer r.sender.mu.Unlock()
	if e.next == nil {
		return nil
	}
	cause := errConnecting
	if fault, failing := errors.AsType[*errs.Fault](r.fault); failing {
		cause = fault.Err
	} else if r.sender.connected {
		cause = fmt.Errorf("overload: the request is one of %d that this process has yet to send", r.queue.len)
	}
	return &errs.Fault{Err: cause, Unsent: true}
}

type sharedTimeout struct {
	context.Context
	cancel context.CancelFunc // left to the deadline, or to Close
	since  time.Time
}

// limited returns a context that ends Config.Timeout from now, or up to 1% later.
// Flights that start close together share it: one each took a tenth of the time
// of an uncontended lock.
func (s *Sender) limited() context.Context {
	t := s.timeout.Load()
	if t == nil || time.Since(t.since) > s.link.Timeout/100 {
		t = &sharedTimeout{since: time.Now()}
		t.Context, t.cancel = context.WithTimeout(s.link.Context(), s.link.Timeout+s.link.Timeout/100)
		s.timeout.Store(t)
	}
	return t.Context
}

// Backlog says how far the requests are ahead of the link.
func (s *Sender) Backlog() store.Backlog {
	s.mu.Lock()
	defer s.mu.Unlock()
	backlog := store.Backlog{Waited: s.waited}
	for _, r := range s.routes {
		backlog.Unsent += r.queue.len
	}
	return backlog
}

func (s *Sender) retireAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		r.wake.Broadcast()
	}
}
