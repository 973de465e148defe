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
//
// A flight is "in the air" from when it leaves until it "lands", which is when it has been
// answered or has timed out. See "The sender" in docs/how-it-works.md.
//
//	sender.go    takes a lock's request. Start here.
//	ask.go       takes a caller's queries, and waits for their answers
//	entry.go     is a request or a query on its way
//	pending.go   recalls an entry, or says why it has not left
//	queue.go     has the entries that wait, by class
//	route.go     has the queue and the workers of one primary
//	pace.go      decides when a flight may leave, and with how much
//	flight.go    sends one flight, and answers its entries
//	renewals.go  lets renewals wait for their replies longer than their flight does
//	timeout.go   is the time limit that flights share
package sender

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// With too much in the air, an urgent request could pass nothing. With too little, a slow link
// would be half empty. These limits let 4,096 requests share a round trip.
const (
	maxFlights = 8   // in the air to one primary
	flightSize = 512 // the most requests in a flight
	// classShare is how much each class may have in the air, whatever the others have or want.
	classShare = flightSize / 16
)

// A carrier is what a Sender needs of a *link.Link. Tests put a model in its place.
type carrier interface {
	Context() context.Context
	Go(func()) (started bool)
	Route(key string) string
	Connect(context.Context) (link.Traits, error)
	Send(context.Context, *link.Batch)
}

// A Sender is a store.Sender on one link.
type Sender struct {
	link        carrier
	process     string        // the id of the manager
	replicas    int           // how many must confirm a write; 0 for none
	timeout     time.Duration // how long a flight waits for its replies
	fenceExpiry time.Duration // how long a fencing counter lasts; 0 for ever
	epoch       time.Time     // from which entry.submitted counts

	// latestTimeout is what timeoutContext last made. It is nil before the first flight.
	latestTimeout atomic.Pointer[sharedTimeout]

	// mu guards the rest, and every route and entry. It is never held while a Receiver is called.
	mu        sync.Mutex
	routes    map[destination]*route // a route is deleted when its last worker ends
	connected bool                   // the latest flight found the link connected
	waited    time.Duration          // the time spent queued by all requests that have left
	queries   int64                  // how many have left
}

// New returns a Sender that works until l is closed. A request that is queued then is never answered.
func New(l *link.Link) *Sender { return newSender(l, l.Config) }

func newSender(l carrier, cfg link.Config) *Sender {
	s := &Sender{
		link:        l,
		process:     cfg.Process,
		replicas:    cfg.Replicas,
		timeout:     cfg.Timeout,
		fenceExpiry: cfg.FenceExpiry,
		epoch:       time.Now(),
		routes:      map[destination]*route{},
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

// enqueue puts an entry in the queue of its route, which it makes if there is none. The caller holds mu.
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

// wakeAllWorkers lets the idle workers see that the link has closed, and end.
func (s *Sender) wakeAllWorkers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		r.wake.Broadcast()
	}
}
