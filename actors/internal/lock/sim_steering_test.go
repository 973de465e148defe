package lock

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A call is in flight for a thousandth of a run, so what comes at random hardly ever
// meets one. Steering has callers come and go, and faults strike, just then.

// nudge plans do for some moment of the round trip that begins now, one time in n.
func (s *sim) nudge(n int, p *simProcess, do func()) {
	if s.nudges > 0 && s.oneIn(n) {
		s.nudges--
		s.after(s.upTo(2*s.latency), p, do)
	}
}

// steerCall is told of each call that p makes.
func (s *sim) steerCall(p *simProcess, c *Call) {
	switch {
	case s.scripted():
	case c.Op == store.Renew && s.now < 2*stormEnd && p.now() < p.lock.tenure.turnEnd:
		s.after(s.upTo(s.latency), p, p.hurry) // too rare to be left to chance
	case c.Op == store.Renew:
		s.nudge(8, p, p.hurry)
	case c.StandIn.TTL > 0:
		s.nudge(2, nil, s.callRival)
		if s.steersRestarts() && s.oneIn(2) {
			p.spoilStandIn()
		}
	case c.Op == store.Acquire && c.asker.MinHold > 0 && s.steersRestarts() && s.oneIn(2):
		p.missMinority()
	case c.Op == store.Acquire:
		s.nudge(60, p, p.changeCallers)
	default:
		s.nudge(4, nil, s.callRival)
	}
	if s.faultRate > 0 && s.now < stormEnd {
		s.nudge(40, nil, s.strike)
	}
}

// steerGrant is told of each hold that begins.
func (s *sim) steerGrant(c *simCaller) {
	p := c.process
	s.nudge(3, nil, s.callRival) // which the release can then hand the key to
	s.nudge(4, p, p.crowd)
	if p.inheritedAt == p.now() {
		s.nudge(2, p, c.askAlert) // whose renewal is the first to lengthen the key
	} else {
		s.nudge(12, p, c.askAlert)
	}
	if s.steersRestarts() && (c.MinHold > 0 || s.oneIn(4)) {
		s.after(s.upTo(2*s.latency), nil, s.restartAtWorst)
	}
}

// steerUnlock is told of each hold that is about to end. Those who come now get a key that has aged.
func (s *sim) steerUnlock(c *simCaller) {
	if p := c.process; s.nudges > 0 && c.valid() && p.lock != nil && p.now() < p.lock.tenure.turnEnd && p.now().sub(c.Since) > 10*time.Millisecond {
		s.nudges--
		p.crowd()
	}
}

// steerWake is told of each wake. One that crosses an Acquire makes its refusal stale.
func (s *sim) steerWake(p *simProcess) {
	if p.lock != nil && p.lock.conversation.call != nil && s.nudges > 0 && s.oneIn(8) {
		s.nudges--
		s.after(0, p, p.changeCallers)
	}
}

// steerBar is told when a minimum hold or a transfer has been confirmed.
func (s *sim) steerBar() {
	switch {
	case !s.cfg.Redlock:
	case s.faultRate > 0:
		s.after(s.upTo(10*s.latency), nil, s.restartAtWorst)
	case s.oneIn(2):
		s.restartUnderBar()
	}
}

func (s *sim) steersRestarts() bool { return s.cfg.Redlock && s.faultRate > 0 && s.now < stormEnd }

// missMinority leaves p's next grant with a bare majority, which has all the fragile servers.
func (p *simProcess) missMinority() {
	s := p.sim
	spare := len(s.fragile)
	for _, i := range s.Perm(len(p.links)) {
		if spare > 0 && !slices.Contains(s.fragile, i) {
			p.links[i].cutUntil = s.now + 2*s.latency
			spare--
		}
	}
}

// spoilStandIn restarts servers under a stand-in that p is about to write, and keeps it from those
// that still have the key. p then has a waiter, whose Acquire would clear that key.
func (p *simProcess) spoilStandIn() {
	s := p.sim
	s.restartAtWorst()
	for _, link := range p.links {
		if !link.server.free() && !s.oneIn(4) {
			link.cutUntil = s.now + 2*s.latency
		}
	}
	s.after(0, p, func() { p.startCaller(s.usual, nil) })
}

func (s *sim) anyProcess() *simProcess { return s.processes[s.IntN(len(s.processes))] }

func (s *sim) callRival() {
	p := s.anyProcess()
	s.after(0, p, func() { p.startCaller(s.randomRequest(s.usual), nil) })
}

// crowd has a few callers come to p, whose terms may not be those that its key was asked for.
func (p *simProcess) crowd() {
	s := p.sim
	terms := s.randomLease()
	for range 1 + s.IntN(2) {
		p.startCaller(s.randomRequest(terms), nil)
	}
}

// hurry has p's oldest holder unlock now, with a caller behind it: one like itself, or any.
func (p *simProcess) hurry() {
	s := p.sim
	for _, c := range p.callers {
		if !c.valid() {
			continue
		}
		next := Request{Lease: c.Lease, MinHold: c.MinHold, Fixed: c.Fixed, Fenced: c.Fenced, Shared: c.Shared, Weight: c.Weight, Limit: c.Limit}
		if s.oneIn(2) {
			next = s.randomRequest(s.randomLease())
		}
		p.startCaller(next, nil)
		c.unlock()
		return
	}
}
