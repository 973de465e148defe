package lock

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// checks is what a sim remembers in order to judge the promises.
type checks struct {
	keptUntil    time.Duration // by a minimum hold or a transfer
	keptBy       *simCaller    // whose that is
	holds        int           // that have begun
	lastToken    int64
	copies       int           // of requests, that may land late
	standInsGone int           // how often a stand-in may have been removed
	busyAt       time.Duration // when the lock was last taken, or nobody waited
	longestBusy  time.Duration // that it has ever been taken without a break
	freeAt       time.Duration // when it was last free
	placesBackAt time.Duration // when rechecks have refilled the queue of a server that restarted
	finished     []*simCaller
}

type processChecks struct {
	removed int64 // tenures up to this serial had their key taken from under them
	gone    int64 // and those up to this one from every server, with nothing on its way to put it back
}

func (s *sim) noteRemoval(stakes []modelStake) {
	for _, stake := range stakes {
		s.keptUntil = 0
		s.standInsGone++
		for _, p := range s.processes {
			if p.name == stake.process {
				p.removed = max(p.removed, stake.serial)
			}
		}
	}
}

func (s *sim) noteThatAllIsGone() {
	for _, p := range s.processes {
		if p.unsettled == 0 && p.lock != nil && p.lock.held() {
			p.gone = p.lock.conversation.grantSerial
		}
	}
}

// checkReply sees that a loss is never papered over.
func (s *sim) checkReply(p *simProcess, c *Call, reply store.Reply) {
	if c.Keep.Any() && c.Since <= p.gone && reply.Outcome != 0 && reply.Outcome != store.Lost {
		s.failf("%s was told that it still has a key that was gone", p.name)
	}
}

// excused reports whether c is in the window that follows the removal of a key.
func (c *simCaller) excused() bool { return c.grant <= c.process.removed }

// checkHolds runs after every step. A writer is alone, the permits stay within
// the limit, each holder is told first, and none comes back from lost.
func (s *sim) checkHolds() {
	var all company
	for _, p := range s.processes {
		var local, counted company
		for _, c := range p.callers {
			if !c.valid() || p.dead {
				c.seenEnded = c.seenEnded || c.ended != nil
				continue
			}
			if c.seenEnded {
				s.failf("the hold of caller %d came back", c.id)
			}
			if s.join(&local, c); !c.excused() {
				s.join(&all, c)
				s.join(&counted, c)
				s.checkCovered(c, counted.permits)
				s.checkSettled(c)
				s.checkNote(c)
			}
		}
	}
}

// A company is holders that are inside together.
type company struct {
	first   *simCaller
	permits int
}

func (s *sim) join(with *company, c *simCaller) {
	if with.first != nil && (!with.first.Shared || !c.Shared) {
		s.failf("callers %d and %d both hold the lock", with.first.id, c.id)
	}
	with.first, with.permits = cmp.Or(with.first, c), with.permits+c.Weight
	if with.permits > slices.Max(s.limits) {
		s.failf("with caller %d, %d permits are in use", c.id, with.permits)
	}
}

// checkCovered sees that a majority has c's stake, and will until after c has been told.
func (s *sim) checkCovered(c *simCaller, permits int) {
	p := c.process
	until := p.when(c.deadline)
	covers := func(stakes []modelStake) bool {
		for i := range stakes {
			stake := &stakes[i]
			if stake.expiry > until && stake.serial >= c.grant && stake.process == p.name && stake.shared == c.Shared && stake.permits >= permits {
				return true
			}
		}
		return false
	}
	covering := 0
	for _, server := range s.servers {
		if covers(server.stakes) || covers(server.forgotten) {
			covering++
		}
	}
	if covering <= len(s.servers)/2 {
		s.failf("caller %d is valid until %v, but only %d servers cover it", c.id, until, covering)
	}
}

// checkSettled sees, in a calm world, that the key of an exclusive hold that has
// outlasted its turn, or has no check-in to come, has that hold's own expiry and note.
func (s *sim) checkSettled(c *simCaller) {
	p := c.process
	if s.faultRate > 0 || c.Shared || s.cfg.Redlock {
		return
	}
	if p.mayCheckIn() && p.now().sub(c.Since) < max(cmp.Or(s.cfg.Turn, maxTurn), 0)+10*s.latency {
		return
	}
	own := max(c.Since.add(max(c.Lease, c.MinHold)), c.extendedTo)
	if !c.Fixed {
		own = max(own, p.now().add(c.Lease))
	}
	if stake := s.servers[0].stakeOf(p.name); stake != nil &&
		(stake.note != c.Note || stake.expiry > s.now+own.sub(p.now())*102/100+own.sub(c.Since)/50+4*s.latency) {
		s.failf("caller %d has not checked in: the key is %v", c.id, *stake)
	}
}

// checkNote sees, whatever the faults, that an exclusive hold with no check-in to come has its own note on the key.
func (s *sim) checkNote(c *simCaller) {
	if c.Shared || s.cfg.Redlock || c.process.mayCheckIn() {
		return
	}
	if stake := s.servers[0].stakeOf(c.process.name); stake != nil && stake.note != c.Note {
		s.failf("caller %d will not check in, but the key is %v", c.id, *stake)
	}
}

func (p *simProcess) mayCheckIn() bool {
	l := p.lock
	return l == nil || !l.held() || l.conversation.call != nil || l.conversation.doubted || l.tenure.checkInAt != Never
}

func (s *sim) checkGrant(c *simCaller) {
	p := c.process
	s.holds++
	for _, other := range p.callers[:slices.Index(p.callers, c)] {
		if other.stage == queued && len(other.answers) == 0 && c.resumes == nil {
			s.failf("caller %d overtook caller %d", c.id, other.id)
		}
	}
	least := validFor(c.leastTTL()) - p.lock.tenure.lag()
	if p.inheritedAt == p.now() {
		least = min(least, s.cfg.Recheck/4)
	}
	if valid := c.deadline.sub(p.now()); !c.valid() || valid < least || valid > validFor(c.Lease) {
		s.failf("caller %d was granted a lease of %v", c.id, valid)
	}
	if took, turn := p.now().sub(p.turnBegan), cmp.Or(s.cfg.Turn, maxTurn); took > max(turn, 0) {
		s.failf("caller %d was handed the lock %v into a turn of %v", c.id, took, turn)
	}
	if (c.Token > 0) != c.Fenced {
		s.failf("caller %d has the token %d", c.id, c.Token)
	}
	if c.excused() {
		return
	}
	if s.now < s.keptUntil {
		s.failf("caller %d got in during a minimum hold or a transfer", c.id)
	}
	if c.MinHold > 0 && !c.undo {
		// The key has its expiry from the request, which may have been slow to be answered.
		s.keptUntil = s.now + c.MinHold*98/100 - p.lock.tenure.lag()*102/100
		s.keptBy = c
	}
	if c.resumes != nil && !c.undo {
		s.tally["resumed"]++
		// A late copy of an acquire, and then one of the transfer, can bring a ticket back.
		if c.resumes.uses++; c.resumes.uses > 1 && s.copies == 0 {
			s.failf("caller %d used a ticket again", c.id)
		}
	}
	if c.Fenced {
		if c.Token <= s.lastToken {
			s.failf("caller %d has the token %d after %d", c.id, c.Token, s.lastToken)
		}
		s.lastToken = c.Token
	}
}

func (s *sim) checkRejection(c *simCaller, err error) {
	taken, away := errors.Is(err, errs.ErrNotAcquired), errors.Is(err, errs.ErrUnavailable)
	switch {
	case errors.Is(err, errs.ErrClosed) && c.process.closed, errors.Is(err, errs.ErrQueueFull):
	case s.faultRate > 0 && away && (errs.Lasting(err) || strings.Contains(err.Error(), "used up the lease")):
	case errors.Is(err, errNoTicket):
		if s.faultRate == 0 && c.resumes.resumers == 1 && s.now < c.resumes.made+c.resumes.TTL*99/100 {
			s.failf("caller %d was refused a good ticket", c.id)
		}
	case taken == away:
		s.failf("caller %d got the error %v", c.id, err)
	case !c.Try && !c.gaveUp:
		s.failf("caller %d would have waited, but got %v", c.id, err)
	case errors.Is(err, ErrNoAnswer) && !c.gaveUp:
		s.failf("caller %d was told that its wait had ended, but it had time left", c.id)
	case away && s.faultRate == 0 && !errors.Is(err, ErrNoAnswer):
		s.failf("caller %d got %v, but nothing was wrong", c.id, err)
	}
}

func (s *sim) checkUnlock(c *simCaller, err error) {
	p := c.process
	switch {
	case c.lost() && !errors.Is(err, errs.ErrLost):
		s.failf("caller %d had lost the lock, but Unlock said %v", c.id, err)
	case s.faultRate == 0 && !s.scripted() && err != nil && p.now() < c.deadline && !c.gaveUp:
		s.failf("caller %d could not unlock: %v", c.id, err)
	case err == nil && c.transfers != nil && s.standInsGone == 0:
		s.keptUntil = c.transfers.made + c.transfers.TTL*99/100
		s.keptBy = c
	case s.faultRate == 0 && err == nil && !s.cfg.Redlock: // else a late copy may have put it back
		stake := s.servers[0].stakeOf(p.name)
		if stake != nil && stake.since == c.grant && !p.lock.held() && p.lock.conversation.call == nil {
			s.failf("caller %d unlocked, but its key is still there", c.id)
		}
	}
}

// checkProgress runs before every step. In a calm world a lock that is waited
// for is never free for long, and one that nobody wants is never kept. So
// neither a recheck nor an expiry is ever what moves things on.
func (s *sim) checkProgress() {
	if s.faultRate > 0 || s.scripted() {
		return
	}
	waiting, held, kept := false, false, false
	for _, p := range s.processes {
		held = held || (p.lock != nil && p.lock.held())
		waiting = waiting || slices.ContainsFunc(p.callers, func(c *simCaller) bool { return c.stage == queued })
	}
	for _, server := range s.servers {
		for _, stake := range server.stakes {
			if kept = kept || stake.serial != 0; stake.serial == 0 { // a stand-in
				s.busyAt = max(s.busyAt, min(stake.expiry, s.now))
			}
		}
	}
	timeLimit := 40*s.latency + s.cfg.Recheck/100 // a slow clock oversleeps an expiry
	if s.cfg.Redlock {
		timeLimit += maxPause // split votes
	}
	if s.busyAt == s.now || held {
		s.longestBusy = max(s.longestBusy, s.now-s.freeAt)
	} else {
		s.freeAt = s.now
	}
	if s.deaf { // it must still be well within a recheck
		timeLimit += s.longestBusy/5 + 20*time.Millisecond
	}
	switch {
	case held || (!waiting && !kept) || s.now < s.placesBackAt:
		s.busyAt = s.now
	case s.now-s.busyAt > timeLimit:
		s.failf("nothing has moved since %v, and waiting is %v", s.busyAt, waiting)
	}
}

func (s *sim) checkNothingIsLeft() {
	for _, p := range s.processes {
		switch {
		case p.dead:
		case len(p.callers) > 0:
			s.failf("caller %d is stuck", p.callers[0].id)
		case p.lock != nil || p.listening != [2]bool{}:
			s.failf("%s is not idle: %+v", p.name, p.lock)
		}
	}
	for _, c := range s.finished {
		if len(c.answers) > 0 {
			s.failf("caller %d got an answer too many", c.id)
		}
	}
	// After faults, only expiry can clear what a dead process or a late copy left.
	for _, server := range s.servers {
		staked := slices.ContainsFunc(server.live(), func(stake modelStake) bool { return stake.serial != 0 })
		if s.faultRate == 0 && !s.scripted() && (staked || server.waiting() > 0) {
			s.failf("%s still has the key %v and the queue %v", server.name, server.stakes, server.queue)
		}
	}
}
