package manager

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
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

// poolOutage is how long waiters sit out a Redis that answers no look, as those of Lock do.
const poolOutage = 30 * time.Second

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

	ctx    context.Context // ends when the last caller leaves, or the manager closes
	stop   context.CancelFunc
	wanted chan struct{} // has an element if a look is due

	mu       sync.Mutex
	line     []*seeker // in order of arrival. Those that have left stay until the next look.
	present  int       // how many of line have not left
	admitted *seeker   // that has the turnstile, or nil
	looks    int       // how many have begun
	health   poolHealth
}

// A seeker is a caller in a pool's line. The pool's mutex guards all that changes.
type seeker struct {
	mode   mode
	try    bool       // it will not wait
	orders chan order // has the latest order, until the caller reads it

	phase      seekerPhase
	askedAfter int             // how many looks had begun when it last asked. Those are too old to refuse it.
	offer      string          // the name that it is trying
	tried      map[string]bool // is dealt to it no more, or one that only seems free would be for ever
	faults     int             // how many of its tries got no answer
	claimed    map[string]bool // the names that it has been told to queue for
	crowdedOut bool            // Redis has shown that there was no name for it
	holder     poolName        // the one to blame for that, if it was not behind a waiter
}

type seekerPhase uint8

const (
	seekerAsks   seekerPhase = iota // for a name, or to hear that there is none
	seekerTries                     // its offer
	seekerWaits                     // at the turnstile
	seekerClaims                    // every name, as the first in line
	seekerIsDone                    // it has left, or has been told to
)

// An order tells a caller what to do next. The zero order says that there is no name for it.
type order struct {
	try      string   // take this name
	queueFor []string // there is none, so wait for the first of these
	err      error    // give up
}

func newSeeker(o *options) *seeker {
	return &seeker{mode: o.mode(), try: o.Try, orders: make(chan order, 1), tried: map[string]bool{}, claimed: map[string]bool{}}
}

// tell replaces any order that s has not read.
func (s *seeker) tell(phase seekerPhase, o order) {
	s.phase = phase
	select {
	case <-s.orders:
	default:
	}
	s.orders <- o
}

// listens reports whether a look can change anything for s.
func (s *seeker) listens() bool { return s.phase != seekerTries && s.phase != seekerIsDone }

// join puts s at the end of the line for the names.
func (ps *pools) join(m *Manager, names *poolNames, s *seeker) *pool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if names.given != nil {
		ps.latest.Store(names)
	}
	p := ps.byTurnstile[names.turnstile]
	if p == nil {
		p = &pool{manager: m, poolNames: names, wanted: make(chan struct{}, 1)}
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
	if s == p.admitted {
		p.admitted = nil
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
func (p *pool) admit(s *seeker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.admitted = s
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
func (p *pool) dropped(s *seeker, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(s.claimed, name)
	p.lookAgain()
}

// explain returns why s has no name: a fault, or else a holder if one is to blame.
// Names are taken only on good evidence, since a silent Redis must not pass for a full pool.
func (p *pool) explain(s *seeker) (poolName, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.health.fault(); err != nil {
		return poolName{}, err
	}
	if !s.crowdedOut {
		return poolName{}, actors.ErrNoAnswer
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
	case p.wanted <- struct{}{}:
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

// serve looks and deals until the pool stops.
//
// The looks that nobody asks for find an outage as soon as a waiter of Lock would, and
// what no message tells of: a shard that has gone or come back, or names that are free
// behind a dead caller.
func (p *pool) serve() {
	cfg := &p.manager.cfg
	pause := cfg.Recheck / 2
	for {
		size := glanceSize
		select {
		case <-p.wanted:
		case <-time.After(pause):
			size = idleGlanceSize
		case <-p.ctx.Done():
			return
		}
		pause = cfg.Recheck / 2
		if l := p.lookOnce(size); l != nil && l.missedSome() {
			pause = min(pause, cfg.Timeout/glanceShare)
		}
	}
}

// lookOnce glances at size names, and reads them all if it must. It returns the last look, if there was one.
func (p *pool) lookOnce(size int) *poolLook {
	glance := p.begin()
	if glance == nil {
		return nil
	}
	p.read(glance, size, p.manager.cfg.Timeout/glanceShare)
	if p.conclude(glance) {
		return glance
	}

	l := p.begin()
	if l == nil {
		return glance
	}
	l.thorough = true
	p.read(l, len(p.names), p.patienceAfter(glance))
	if !p.conclude(l) {
		p.lookAgain()
	}
	return l
}

// begin starts a look. It returns nil if nobody has any use for one.
func (p *pool) begin() *poolLook {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.wanted:
	default:
	}
	p.line = slices.DeleteFunc(p.line, func(s *seeker) bool { return s.phase == seekerIsDone })
	if p.ctx.Err() != nil || !slices.ContainsFunc(p.line, (*seeker).listens) {
		return nil
	}
	p.looks++
	p.health.asked()
	l := &poolLook{number: p.looks, offers: map[string]mode{}}
	for _, s := range p.line {
		if s.phase == seekerTries {
			l.offers[s.offer] = s.mode
		}
	}
	return l
}

// conclude acts on a look, and reports whether that leaves nobody in need of another.
func (p *pool) conclude(l *poolLook) (settled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ctx.Err() != nil: // which may be what ended the look
		return true
	case l.err == nil:
		p.health.answered(l)
		return p.deal(l)
	case !l.thorough && !errs.Lasting(l.err):
		return false
	}
	p.health.lookFault = l.err
	hopeless := errs.Lasting(l.err) || time.Since(p.health.unansweredSince) >= poolOutage
	for _, s := range p.line {
		switch {
		case !s.listens() || s.askedAfter >= l.number:
		case hopeless, s.try && !l.ranOut: // a look's patience is not the caller's
			s.tell(seekerIsDone, order{err: l.err})
		case s.phase == seekerAsks && !s.try:
			s.tell(seekerWaits, order{})
		}
	}
	return !l.ranOut
}
