// Package sender decides what goes on the wire next, and how much is in flight.
//
// It is the only way to Redis for all that a caller can cause: the locks' own requests,
// and queries such as the status of a lock. So no number of calls can get ahead of a renewal.
//
// Both queue by primary and by class. A worker takes what already waits, most
// urgent first, and sends it as one flight: a pipeline of script calls, each for
// many names. On an idle link a request goes at once, and batches grow only from
// what comes while a flight is in the air. A request costs no goroutine and no
// timer, and can be recalled until its flight leaves.
package sender

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// Order means something only if little is in flight, and a slow link is full
// only if much is. These let 4,096 requests share a round trip.
const (
	maxFlights = 8   // to one primary
	flightSize = 512 // requests
	// classShare is how much each class may have in the air, whatever the others have or want.
	classShare = flightSize / 16
)

// A carrier is what a Sender needs of a link.
type carrier interface {
	Context() context.Context
	Go(func()) (started bool)
	Route(key string) string
	Connect(context.Context) (link.Traits, error)
	Send(context.Context, *link.Batch)
}

// A Sender is a store.Sender on one link.
type Sender struct {
	link     carrier
	process  string        // the id of the manager
	replicas int           // that must confirm a write
	timeout  time.Duration // of a flight
	epoch    time.Time     // from which an entry's time counts
	limit    atomic.Pointer[sharedTimeout]

	fenceExpiry time.Duration // for the codec

	mu        sync.Mutex // guards the rest, and every route and entry. It is never held for a Receiver.
	routes    map[destination]*route
	connected bool          // the latest flight found the link connected
	waited    time.Duration // by all requests that have left, in their queues
	queries   int64         // that have left
}

// New returns a Sender that works until l is closed. A request that is queued then is never answered.
func New(l *link.Link) *Sender { return newSender(l, l.Config) }

func newSender(l carrier, cfg link.Config) *Sender {
	s := &Sender{
		link: l, process: cfg.Process, replicas: cfg.Replicas, timeout: cfg.Timeout, fenceExpiry: cfg.FenceExpiry,
		epoch: time.Now(), routes: map[destination]*route{},
	}
	context.AfterFunc(l.Context(), s.wakeAllWorkers)
	return s
}

// Submit implements store.Sender.
func (s *Sender) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	e := &entry{req: req, to: to, class: class, submitted: time.Since(s.epoch)}
	dest := destination{primary: s.link.Route(req.Key), confirm: s.replicas > 0 && req.Counts(store.Done)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(e, dest)
	return e
}

// enqueue needs mu.
func (s *Sender) enqueue(e *entry, dest destination) {
	e.route = s.routes[dest]
	if e.route == nil {
		e.route = newRoute(s, dest)
		s.routes[dest] = e.route
	}
	e.route.queue.push(e)
	e.route.callWorker()
}

// Backlog says how far the requests are ahead of the link.
func (s *Sender) Backlog() store.Backlog {
	s.mu.Lock()
	defer s.mu.Unlock()
	backlog := store.Backlog{Waited: s.waited, Queries: s.queries}
	for _, r := range s.routes {
		backlog.Unsent += r.queue.len
	}
	return backlog
}

func (s *Sender) wakeAllWorkers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		r.wake.Broadcast()
	}
}
