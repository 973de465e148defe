package actors

import (
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A simCaller is one goroutine that takes the lock, works, and unlocks.
type simCaller struct {
	*Claim
	process *simProcess
	id      int
	stage   phase // as the caller knows it
	gaveUp  bool  // its wait ended, or its context
	undo    bool

	serial     int64 // of the tenure that it holds
	seenEnded  bool
	extensions []*extension
}

func (s *sim) randomTerms() Terms {
	return Terms{
		Lease:   pick(s, 60*time.Millisecond, 300*time.Millisecond, 3*time.Second),
		Fixed:   s.oneIn(3),
		Fenced:  s.oneIn(2),
		MinHold: sometimes(s.Rand, 8, 200*time.Millisecond),
	}
}

func (p *simProcess) startCaller(terms Terms) {
	s := p.sim
	if p.closed && p.lock == nil {
		return
	}
	if s.oneIn(5) {
		terms = s.randomTerms()
	}
	s.arrivals++
	c := &simCaller{Claim: newClaim(Request{Terms: terms, Try: s.oneIn(6)}), process: p, id: s.arrivals, stage: queued}
	c.answers = make(chan error, 4) // room for the answers too many that the checks look for
	s.logf(p, "caller %d arrives: %+v", c.id, c.Request)
	p.callers = append(p.callers, c)
	if p.lock == nil {
		p.lock = &lock{host: p, cfg: &s.cfg}
	}
	p.send(arrived{c.Claim})

	if s.oneIn(3) {
		s.after(s.upTo(pick(s, 4*s.latency, time.Second)), p, func() {
			s.logf(p, "caller %d gives up", c.id)
			c.gaveUp, c.undo = true, s.oneIn(2)
			p.send(withdrawn{c.Claim})
		})
	}
}

// collect acts on the answers that the last step gave.
func (c *simCaller) collect() {
	p, s := c.process, c.process.sim
	for len(c.answers) > 0 {
		err := <-c.answers
		s.logf(p, "caller %d is answered: %v", c.id, err)
		switch {
		case c.stage == queued && err == nil:
			c.stage, c.serial = holding, p.lock.serial
			s.checkGrant(c)
			c.work()
		case c.stage == queued:
			s.checkRefusal(c, err)
			c.stage = done
		case c.stage == leaving:
			s.checkUnlock(c, err)
			c.stage = done
		default:
			s.failf("caller %d got an answer too many: %v", c.id, err)
		}
	}
	c.extensions = slices.DeleteFunc(c.extensions, func(x *extension) bool {
		if len(x.result) == 0 {
			return false
		}
		if err := <-x.result; err == nil && c.ended == nil && c.deadline.Before(x.until) {
			s.failf("caller %d was not extended as far as it was told", c.id)
		}
		return true
	})
	if c.stage == done && len(c.extensions) == 0 {
		p.callers = slices.DeleteFunc(p.callers, func(other *simCaller) bool { return other == c })
		s.finished = append(s.finished, c)
	}
}

func (c *simCaller) work() {
	p, s := c.process, c.process.sim
	work := s.upTo(pick(s, 100*time.Microsecond, 100*time.Microsecond, 3*time.Millisecond, 30*time.Millisecond, c.Lease*3/2))
	if s.oneIn(6) {
		s.after(s.upTo(work), p, c.extend)
	}
	s.after(s.upTo(work), p, func() { _ = c.check(p.now()) }) // as Err and the hold's timer do
	s.after(work, p, func() {
		s.logf(p, "caller %d unlocks", c.id)
		s.noteUnlock(c)
		c.surrender(p.now())
		c.undone = c.undo
		// The lock may take other steps before this event reaches it.
		s.after(sometimes(s.Rand, 4, s.upTo(s.latency)), p, func() {
			if c.stage = leaving; !p.send(unlocked{c.Claim}) {
				c.answers <- c.fate(p.closed)
				c.collect()
			}
		})
	})
}

func (c *simCaller) extend() {
	p, s := c.process, c.process.sim
	if c.check(p.now()) != nil || p.lock == nil {
		return
	}
	x := &extension{claim: c.Claim, askedAt: p.now(), until: p.now().Add(s.upTo(2 * c.Lease)), result: make(chan error, 1)}
	s.logf(p, "caller %d extends by %v", c.id, x.until.Sub(x.askedAt))
	c.extensions = append(c.extensions, x)
	p.send(extended{x})
}

// valid is Err() == nil, but does not end the hold by looking at it.
func (c *simCaller) valid() bool {
	return c.stage == holding && c.ended == nil && c.process.now().Before(c.deadline)
}

func (c *simCaller) lost() bool { return errors.Is(c.ended, errs.ErrLost) }
