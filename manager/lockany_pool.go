package manager

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
)

// How a process's callers of LockAny share a pool.
//
// They stand in one line. One goroutine looks at the pool for all of them, one look at
// a time, and deals the free names down the line. It looks when a caller comes or
// loses a race, when the first in line leaves, and now and then besides. So a crowd
// costs Redis no more than one busy caller does.
//
// A caller that is dealt nothing queues for one more lock, the turnstile. That shows
// other processes that this one waits, and they leave it its part of the free names.
// When a process has the turnstile and still finds no name, its first caller queues for
// them all. If every caller did, each would cost a claim on every name, and a process
// with a stream of callers would stay first in line for all names but one.
//
// The turnstile only keeps order: nothing is unsafe if it is lost or cannot be reached.
// Nor does anyone have to pass through it. It admits one caller in four round trips,
// so a pool whose callers all did would never clear a backlog.
//
//	pool.go        the line, and the goroutine that serves it
//	pool_names.go  which callers share one
//	pool_look.go   what is read
//	pool_deal.go   who gets which name
//	lockany.go     the caller, which makes the claims

// pools has those of a manager's pools that have a caller. Its zero value is ready.
type pools struct {
	mu          sync.Mutex // is taken before a pool's own
	byTurnstile map[string]*pool
	closed      bool

	latest atomic.Pointer[poolNames] // that a caller gave, until some pool ends
}

// A pool serves the callers that gave the same names, for as long as there are any.
type pool struct {
	manager *Manager
	*poolNames

	ctx     context.Context // ends when the last caller leaves, or the manager closes
	stop    context.CancelFunc
	lookDue chan struct{} // has an element if a look is due

	mu              sync.Mutex
	line            []*seeker // in order of arrival. Those that have left stay until the next look.
	present         int       // how many of line have not left
	turnstileHolder *seeker   // that has the turnstile, or nil
	looks           int       // how many have begun
	health          poolHealth
}

// join puts s at the end of the line for the names.
func (ps *pools) join(m *Manager, names *poolNames, s *seeker) *pool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if names.given != nil {
		ps.latest.Store(names)
	}
	p := ps.byTurnstile[names.turnstile]
	if p == nil {
		p = &pool{manager: m, poolNames: names, lookDue: make(chan struct{}, 1)}
		p.ctx, p.stop = context.WithCancel(context.Background())
		if ps.closed {
			p.stop()
		}
		if ps.byTurnstile == nil {
			ps.byTurnstile = map[string]*pool{}
		}
		ps.byTurnstile[names.turnstile] = p
		go p.serve()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if first := p.firstWaiter(); first != nil && first.phase == seekerClaims && !s.try {
		s.crowdedOut = true // a look could only say so
		s.tell(seekerWaits, order{})
	} else {
		p.ask(s)
	}
	p.line = append(p.line, s)
	p.present++
	return p
}

// close dismisses every caller.
func (ps *pools) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.closed = true
	for _, p := range ps.byTurnstile {
		p.stop()
	}
}

func (p *pool) leave(s *seeker) {
	ps := &p.manager.pools
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if s == p.firstWaiter() {
		p.lookAgain()
	}
	if s == p.turnstileHolder {
		p.turnstileHolder = nil
	}
	s.phase = seekerIsDone
	p.present--
	if p.present == 0 {
		delete(ps.byTurnstile, p.turnstile)
		ps.latest.Store(nil)
		p.stop()
	}
}

// admit is told that s has been granted the turnstile.
func (p *pool) turnstileGranted(s *seeker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turnstileHolder = s
	p.lookAgain()
}

// tryEnded is told why s did not get its offer, or nil if it did, and after how long.
func (p *pool) tryEnded(s *seeker, why error, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case why == nil:
		p.health.tryFault = nil
		return
	case errors.Is(why, ErrNotAcquired):
		s.crowdedOut = true
		p.health.tryFault = nil
	case !errors.Is(why, actors.ErrNoAnswer) || p.health.overdue(took): // or else its own time was up
		s.faults++
		p.health.tryFault = why
	}
	s.tried[s.offer] = true
	p.ask(s)
}

// dropped is told that s no longer queues for a name.
func (p *pool) claimDropped(s *seeker, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(s.claimed, name)
	p.lookAgain()
}

// explain returns why s has no name: a fault, or else a holder if one is to blame.
// Names are taken only on good evidence, since a silent Redis must not pass for a full pool.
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

// ask has s answered by the next look. The one in flight may be older than its caller's own Unlock.
func (p *pool) ask(s *seeker) {
	s.phase = seekerAsks
	s.askedAfter = p.looks
	p.lookAgain()
}

func (p *pool) lookAgain() {
	select {
	case p.lookDue <- struct{}{}:
	default:
	}
}

// firstWaiter returns the first in line of those that will wait, or nil.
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
