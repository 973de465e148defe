package manager

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// poolOutage is how long waiters sit out a Redis that answers no look, as those of Lock do.
const poolOutage = 30 * time.Second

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
		case <-p.lookDue:
		case <-time.After(pause):
			size = idleGlanceSize
		case <-p.ctx.Done():
			return
		}
		pause = cfg.Recheck / 2
		if l := p.lookOnce(size); l != nil && l.missedSome() {
			pause = min(pause, cfg.Timeout/glanceDivisor)
		}
	}
}

// lookOnce glances at size names, and reads them all if it must. It returns the last look, if there was one.
func (p *pool) lookOnce(size int) *poolLook {
	glance := p.beginLook()
	if glance == nil {
		return nil
	}
	p.read(glance, size, p.manager.cfg.Timeout/glanceDivisor)
	if p.conclude(glance) {
		return glance
	}

	l := p.beginLook()
	if l == nil {
		return glance
	}
	l.thorough = true
	p.read(l, len(p.names), p.thoroughTimeLimit(glance))
	if !p.conclude(l) {
		p.lookAgain()
	}
	return l
}

// begin starts a look. It returns nil if nobody has any use for one.
func (p *pool) beginLook() *poolLook {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.lookDue:
	default:
	}
	p.line = slices.DeleteFunc(p.line, func(s *seeker) bool { return s.phase == seekerIsDone })
	if p.ctx.Err() != nil || !slices.ContainsFunc(p.line, (*seeker).needsLook) {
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
		case !s.needsLook() || s.askedAfter >= l.number:
		case hopeless, s.try && !l.ranOut: // a look's patience is not the caller's
			s.tell(seekerIsDone, order{err: l.err})
		case s.phase == seekerAsks && !s.try:
			s.tell(seekerWaits, order{})
		}
	}
	return !l.ranOut
}
