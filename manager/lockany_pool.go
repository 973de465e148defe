package manager

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// How LockAny works.
//
// In one manager, the callers that give the same names share a pool, and stand in its line in
// order of arrival. One goroutine serves the line. It reads from Redis which names are free, which
// is called a look, and deals those names down the line. It makes one look at a time: when a
// caller comes or loses a race, when the first in line leaves, and now and then besides. So a
// crowd costs Redis no more than one busy caller does.
//
// That goroutine never locks anything. It sends a caller an order, and the caller carries it out
// on its own goroutine, with the same kind of claim as Lock makes. So a caller has two halves:
// a seeker, which is its entry in the line, and a poolCall, which obeys the orders.
//
// A call goes through these steps, and ends as soon as it has a name:
//
//  1. It joins the line, and asks for a look.
//  2. If it is dealt a name, it tries that name once. If another process was quicker, it asks
//     for another look.
//  3. If it is dealt nothing, a call that will not wait fails. Any other queues for one more
//     lock, the pool's turnstile. That shows other processes that this one waits, and they leave
//     it its part of the free names. It keeps its position in the line, and may still be dealt one.
//  4. When the process has the turnstile and still finds no name, its first caller in line queues
//     for every name, and takes whichever is granted first.
//
// Only that one caller goes on to step 4. If all did, each would cost a claim on every name, and
// a process with a stream of callers would stay first in Redis's queue for all names but one.
//
// The turnstile only keeps order: nothing is unsafe if it is lost or cannot be reached. Nor does
// a caller need it in order to be dealt a name. It admits one caller in four round trips, so a
// pool whose callers all had to pass through it would never clear a backlog.
//
// The files, in a good order for reading:
//
//	On the caller's goroutine
//	  lockany.go         LockAny itself
//	  lockany_names.go   poolNames: which callers share a pool
//	  lockany_call.go    poolCall: obeys orders, makes the claims, and gives back the spare ones
//	Shared, under the pool's mutex
//	  lockany_pool.go    pool: the line, and how a caller joins it, reports to it and leaves it
//	  lockany_seeker.go  seeker: a caller's entry in the line, its phases and its orders
//	On the pool's goroutine
//	  lockany_serve.go   the loop: when to look, and what to do if a look fails
//	  lockany_look.go    poolLook: what is read, and what that shows of Redis's health
//	  lockany_deal.go    who gets which name

// pools has those of a manager's pools that have a caller. Its zero value is ready.
type pools struct {
	// mu guards byTurnstile and closed. Whoever needs a pool's own mutex too takes this one first.
	mu sync.Mutex
	// byTurnstile has each pool under the name of its turnstile. It is nil until the first call.
	byTurnstile map[string]*pool
	// closed is true once the manager has closed. A pool that is made later is stopped at once.
	closed bool

	// latest is the list of names that a caller gave most recently, for poolNamesOf to reuse.
	// It is set to nil when any pool ends, so that an idle manager keeps no list.
	latest atomic.Pointer[poolNames]
}

// A pool serves the callers that gave the same names, for as long as there are any.
type pool struct {
	// manager and poolNames never change.
	manager *Manager
	*poolNames

	// ctx ends when the last caller leaves, or the manager closes. The pool's goroutine then returns.
	ctx context.Context
	// stop ends ctx.
	stop context.CancelFunc
	// lookDue has room for one element, and has it if someone has asked for a look since the
	// latest one began.
	lookDue chan struct{}

	// mu guards the fields below, and the seekers in the line.
	mu sync.Mutex
	// line has the callers in order of arrival. One that is done may stay until the next look begins.
	line []*seeker
	// present is how many callers have joined and not yet left. The pool ends when it falls to 0.
	present int
	// pastTurnstile is how many of those have been granted the turnstile. The first in line need
	// not be among them. There is more than one only if the turnstile was lost and granted again.
	// The caller that lost it still counts, since it will not queue there a second time.
	pastTurnstile int
	// looks is how many looks have begun, and so the number of the latest.
	looks int
	// health is what the looks and tries have shown of whether Redis answers.
	health poolHealth
}

// join puts s at the end of the line for the names, and returns their pool. The caller must
// leave that pool in the end.
func (ps *pools) join(m *Manager, names *poolNames, s *seeker) *pool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if names.given != nil {
		ps.latest.Store(names)
	}
	p := ps.byTurnstile[names.turnstile]
	if p == nil {
		p = ps.startLocked(m, names)
	}
	p.add(s)
	return p
}

// startLocked makes the pool for the names, and starts its goroutine.
func (ps *pools) startLocked(m *Manager, names *poolNames) *pool {
	p := &pool{manager: m, poolNames: names, lookDue: make(chan struct{}, 1)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	if ps.closed {
		p.stop()
	}
	if ps.byTurnstile == nil {
		ps.byTurnstile = map[string]*pool{}
	}
	ps.byTurnstile[names.turnstile] = p
	go p.serve()
	return p
}

// close stops every pool, so that each caller returns ErrClosed.
func (ps *pools) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.closed = true
	for _, p := range ps.byTurnstile {
		p.stop()
	}
}

// add puts s at the end of the line.
func (p *pool) add(s *seeker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := p.firstWaiter()
	firstClaimsAll := first != nil && first.phase == seekerClaims
	if firstClaimsAll && !s.try {
		// The first in line already queues for every name, so a look could only tell s to wait.
		s.crowdedOut = true
		s.tell(seekerWaits, order{})
	} else {
		p.ask(s)
	}
	p.line = append(p.line, s)
	p.present++
}

// leave takes s out of the line, and ends the pool if s was its last caller.
func (p *pool) leave(s *seeker) {
	ps := &p.manager.pools
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if s == p.firstWaiter() {
		p.lookAgain() // The next waiter becomes the first, and may get new orders.
	}
	if s.pastTurnstile {
		p.pastTurnstile--
	}
	s.phase = seekerIsDone
	p.present--
	if p.present == 0 {
		delete(ps.byTurnstile, p.turnstile)
		ps.latest.Store(nil)
		p.stop()
	}
}

// turnstileGranted records that s has been granted the turnstile.
func (p *pool) turnstileGranted(s *seeker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.pastTurnstile = true
	p.pastTurnstile++
	p.lookAgain()
}

// tryEnded records the outcome of s's try of the name that it was dealt. err is nil if s got the
// name, and took is how long the try lasted. After a failure, s is in line for another name.
func (p *pool) tryEnded(s *seeker, err error, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.health.tryFault = nil
		return
	case errors.Is(err, ErrNotAcquired):
		s.crowdedOut = true
		p.health.tryFault = nil
	case errors.Is(err, actors.ErrNoAnswer) && !p.health.overdue(took):
		// The caller's own time was up before an answer was due, so Redis is not to blame.
	default:
		s.faults++
		p.health.tryFault = err
	}
	s.tried[s.offer] = true
	p.ask(s)
}

// claimDropped records that s no longer queues for a name. A later look may tell it to again.
func (p *pool) claimDropped(s *seeker, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(s.claimed, name)
	p.lookAgain()
}

// explain says why s has no name. It returns an error if Redis is at fault. Otherwise the names
// are taken, and it returns one of them with its holder, or the zero nameStatus if it knows of
// no holder to blame.
//
// It says that the names are taken only if Redis has shown that, since a silent Redis must not
// pass for a full pool. poolHealth.silent says how soon silence is noticed.
func (p *pool) explain(s *seeker) (nameStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.health.fault(); err != nil {
		return nameStatus{}, err
	}
	if !s.crowdedOut {
		return nameStatus{}, actors.ErrNoAnswer
	}
	return s.holder, nil
}

// ask has s answered by the next look that begins. p.mu must be held.
//
// A look that is already in flight may deal s a name, but must not tell it that there is none:
//
//  1. A look reads that every name is held.
//  2. A goroutine unlocks one of them, and then calls LockAny with a wait of 0.
//  3. The look's reply arrives. If it counted, the call would fail although its caller knows
//     that a name is free.
func (p *pool) ask(s *seeker) {
	s.phase = seekerAsks
	s.askedAfter = p.looks
	p.lookAgain()
}

// lookAgain asks the pool's goroutine for a look. It never blocks, and all who ask before that
// look begins share it.
func (p *pool) lookAgain() {
	select {
	case p.lookDue <- struct{}{}:
	default:
	}
}

// firstWaiter returns the first in line of the callers that will wait, or nil. p.mu must be held.
// It drops the callers that are done from the front of the line, so as not to pass over them again.
func (p *pool) firstWaiter() *seeker {
	for len(p.line) > 0 && p.line[0].phase == seekerIsDone {
		p.line = p.line[1:]
	}
	for _, s := range p.line {
		if !s.try && s.phase != seekerIsDone {
			return s
		}
	}
	return nil
}
