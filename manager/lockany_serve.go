package manager

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// poolOutage is how long a pool's callers go on waiting while Redis answers no look. Callers of
// Lock wait out an outage for as long.
const poolOutage = 30 * time.Second

// serve is the pool's goroutine. It looks and deals until the pool stops.
//
// It also glances at the pool every half Config.Recheck when nobody asks it to. That finds an
// outage as soon as a waiter of Lock would. It also finds what no message tells of: a shard that
// has gone or come back, or names that are free while a dead caller has the turnstile.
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
		l := p.lookOnce(size)

		pause = cfg.Recheck / 2
		if l != nil && l.missedSome() {
			// Look again soon, since what could not be read may be free when it comes back.
			pause = min(pause, cfg.Timeout/glanceDivisor)
		}
	}
}

// lookOnce glances at size names, and follows that with a thorough look if the glance leaves a
// caller in doubt. It returns the last look that it made, or nil if nobody needed one.
func (p *pool) lookOnce(size int) *poolLook {
	glance := p.beginLook()
	if glance == nil {
		return nil
	}
	p.read(glance, size, p.manager.cfg.Timeout/glanceDivisor)
	settled := p.conclude(glance)
	if settled {
		return glance
	}

	thorough := p.beginLook()
	if thorough == nil {
		return glance
	}
	thorough.thorough = true
	p.read(thorough, len(p.names), p.thoroughTimeLimit(glance))
	settled = p.conclude(thorough)
	if !settled {
		p.lookAgain()
	}
	return thorough
}

// beginLook returns a new look, ready for read. It returns nil if nobody has any use for one.
func (p *pool) beginLook() *poolLook {
	p.mu.Lock()
	defer p.mu.Unlock()
	// This look serves everyone who has asked for one so far.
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

// conclude acts on the result of a look. It returns false if some caller needs another at once.
func (p *pool) conclude(l *poolLook) (settled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		// The pool has stopped. That may be what ended the look, so its error means nothing.
		return true
	}
	if l.err == nil {
		p.health.answered(l)
		return p.deal(l)
	}
	if !l.thorough && !errs.Lasting(l.err) {
		// The glance may only have been too short, or have picked names on a dead shard.
		return false
	}
	p.lookFailed(l)
	return !l.ranOut
}

// lookFailed tells the callers what to do after a look that ended with an error. p.mu must be held.
func (p *pool) lookFailed(l *poolLook) {
	p.health.lookFault = l.err
	hopeless := errs.Lasting(l.err) || time.Since(p.health.unansweredSince) >= poolOutage
	for _, s := range p.line {
		if !s.needsLook() || l.beganBefore(s) {
			continue
		}
		// A caller that will not wait fails with the look, unless the look only ran out of time.
		// The caller has a time limit of its own, and may still get an answer from the next look.
		failsWithLook := s.try && !l.ranOut
		switch {
		case hopeless || failsWithLook:
			s.tell(seekerIsDone, order{err: l.err})
		case s.phase == seekerAsks && !s.try:
			s.tell(seekerWaits, order{})
		}
	}
}
