package actors

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// checks is what a sim remembers in order to judge the promises.
type checks struct {
	removed   []modelKey // tenures whose key was taken from under them
	grantedAt time.Duration
	grantedTo modelKey
	keptUntil time.Duration // by a minimum hold
	lastToken int64
	busyAt    time.Duration // when the lock was last taken, or nobody waited
	finished  []*simCaller
}

func (s *sim) noteRemoval(key modelKey) {
	s.removed, s.keptUntil = append(s.removed, key), 0
}

func (s *sim) noteRun(p *simProcess, c *call, reply store.Reply) {
	if key := (modelKey{process: p.name, serial: c.Serial}); c.Op == store.Acquire && reply.Held && key != s.grantedTo {
		s.grantedAt, s.grantedTo = s.now, key
	}
}

// excused reports whether c is in the window that follows the removal of a key.
func (s *sim) excused(c *simCaller) bool {
	for _, key := range s.removed {
		if key.process == c.process.name && key.serial == c.serial {
			return true
		}
	}
	return false
}

// checkHolds runs after every step: one holder, told first, and never back from lost.
func (s *sim) checkHolds() {
	var holder *simCaller
	for _, p := range s.processes {
		inProcess := 0
		for _, c := range p.callers {
			if !c.valid() || p.dead {
				c.seenEnded = c.seenEnded || c.ended != nil
				continue
			}
			if inProcess++; inProcess > 1 {
				s.failf("%s has two holders", p.name)
			}
			if c.seenEnded {
				s.failf("the hold of caller %d came back", c.id)
			}
			if s.excused(c) {
				continue
			}
			if holder != nil {
				s.failf("callers %d and %d both hold the lock", holder.id, c.id)
			}
			holder = c
			if key := s.holder(); key.process != p.name || key.serial != c.serial {
				s.failf("caller %d holds the lock, but the key is %+v", c.id, key)
			} else if told := p.when(c.deadline); told >= key.expiry {
				s.failf("caller %d is valid until %v, but its key expires at %v", c.id, told, key.expiry)
			}
		}
	}
}

func (s *sim) checkGrant(c *simCaller) {
	p := c.process
	for _, other := range p.callers[:slices.Index(p.callers, c)] {
		if other.stage == queued && len(other.answers) == 0 {
			s.failf("caller %d overtook caller %d", c.id, other.id)
		}
	}
	if !c.valid() {
		s.failf("caller %d was granted a lease that is over", c.id)
	}
	turn := cmp.Or(s.cfg.Turn, maxTurn)
	if c.Fixed {
		turn = min(turn, c.Lease/100)
	}
	if took := p.now().Sub(p.tenureBegan); took > max(turn, 0) {
		s.failf("caller %d was handed the lock %v into a turn of %v", c.id, took, turn)
	}
	if (c.token > 0) != c.Fenced {
		s.failf("caller %d has the token %d", c.id, c.token)
	}
	if s.excused(c) {
		return
	}
	if s.now < s.keptUntil {
		s.failf("caller %d got in during a minimum hold", c.id)
	}
	if c.Fenced {
		if c.token <= s.lastToken {
			s.failf("caller %d has the token %d after %d", c.id, c.token, s.lastToken)
		}
		s.lastToken = c.token
	}
}

func (s *sim) checkRefusal(c *simCaller, err error) {
	taken, away := errors.Is(err, errs.ErrNotAcquired), errors.Is(err, errs.ErrUnavailable)
	switch {
	case errors.Is(err, errs.ErrClosed) && c.process.closed, errors.Is(err, errs.ErrQueueFull), errors.Is(err, errDenied):
	case taken == away:
		s.failf("caller %d got the error %v", c.id, err)
	case !c.Try && !c.gaveUp:
		s.failf("caller %d would have waited, but got %v", c.id, err)
	case away && s.faultRate == 0 && !errors.Is(err, ErrNoAnswer):
		s.failf("caller %d got %v, but nothing was wrong", c.id, err)
	}
}

func (s *sim) checkUnlock(c *simCaller, err error) {
	p := c.process
	handedOn := p.lock != nil && p.lock.tenure != nil
	switch key := s.holder(); {
	case c.lost() && !errors.Is(err, errs.ErrLost):
		s.failf("caller %d had lost the lock, but Unlock said %v", c.id, err)
	case s.faultRate == 0 && err != nil && p.now().Before(c.deadline):
		s.failf("caller %d could not unlock: %v", c.id, err)
	case s.faultRate == 0 && err == nil && !handedOn && key.process == p.name && key.serial == c.serial:
		s.failf("caller %d unlocked, but its key is still there", c.id) // else a late copy may have put it back
	}
}

// noteUnlock starts the minimum hold, if there is one.
func (s *sim) noteUnlock(c *simCaller) {
	if c.valid() && !c.undo && !s.excused(c) {
		s.keptUntil = s.grantedAt + c.MinHold*99/100
	}
}

// checkProgress runs before every step. In a calm world a lock that is waited
// for is never free for long, and one that nobody wants is never kept. So
// neither a recheck nor an expiry is ever what moves things on.
func (s *sim) checkProgress() {
	if s.faultRate > 0 {
		return
	}
	waiting, held := false, false
	for _, p := range s.processes {
		held = held || (p.lock != nil && p.lock.tenure != nil)
		for _, c := range p.callers {
			waiting = waiting || c.stage == queued
		}
	}
	key := s.key
	if key.serial == 0 { // absent, or a minimum hold
		s.busyAt = max(s.busyAt, min(key.expiry, s.now))
	}
	switch {
	case held || (!waiting && key.serial == 0):
		s.busyAt = s.now
	case s.now-s.busyAt > 40*s.latency+s.cfg.Recheck/100: // a slow clock oversleeps an expiry
		s.failf("nothing has moved since %v: the key is %+v, and waiting is %v", s.busyAt, key, waiting)
	}
}

func (s *sim) checkNothingIsLeft() {
	for _, p := range s.processes {
		switch {
		case p.dead:
		case len(p.callers) > 0:
			s.failf("caller %d is stuck", p.callers[0].id)
		case p.lock != nil || p.subscribed != [2]bool{}:
			s.failf("%s is not idle: %+v", p.name, p.lock)
		}
	}
	for _, c := range s.finished {
		if len(c.answers) > 0 {
			s.failf("caller %d got an answer too many", c.id)
		}
	}
	// After faults, only expiry can clear what a dead process or a late copy left.
	if key := s.holder(); s.faultRate == 0 && (key.serial != 0 || s.waiting() > 0) {
		s.failf("Redis still has the key %+v and the queue %v", key, s.queue)
	}
}
