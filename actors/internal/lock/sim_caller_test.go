package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A simCaller is one goroutine that takes the lock, works, and unlocks.
type simCaller struct {
	*caller
	process    *simProcess
	id         int
	stage      phase // as the caller knows it
	gaveUp     bool  // its wait ended, or its context
	undo       bool
	alertAsked bool
	leaving    bool // it has begun to unlock

	resumes, transfers *simTicket
	grant              int64 // the serial on which its tenure rests
	seenEnded          bool
	extensions         []simExtension
	extendedTo         Instant
}

// A simExtension is a call of Extend.
type simExtension struct {
	deadline Instant
	result   chan error
}

// A simTicket is a transfer.
type simTicket struct {
	store.StandIn
	made     time.Duration
	resumers int // that have come with it
	uses     int
}

func (s *sim) randomLease() Request {
	return Request{
		Lease:   pick(s, 60*time.Millisecond, 300*time.Millisecond, 330*time.Millisecond, 3*time.Second, 3*time.Second),
		Fixed:   s.oneIn(3),
		Fenced:  s.oneIn(3),
		MinHold: sometimes(s.Rand, 8, 200*time.Millisecond),
	}
}

func (s *sim) randomRequest(req Request) Request {
	if s.oneIn(4) {
		req = s.randomLease()
	}
	req.Try, req.Note = s.oneIn(8), sometimes(s.Rand, 6, "a note")
	if req.Shared = !s.oneIn(s.sharing); req.Shared {
		req.Fenced, req.MinHold = false, 0
		if !s.cfg.Redlock && !s.oneIn(4) {
			req.Weight, req.Limit = pick(s, 1, 1, 2), pick(s, s.limits...)
		}
	}
	return req
}

func (p *simProcess) startCaller(req Request, ticket *simTicket) {
	s := p.sim
	if p.closed && p.lock == nil {
		return
	}
	s.arrivals++
	if s.trace != nil {
		s.logf(p, "caller %d arrives: %+v, resumes %v", s.arrivals, req, ticket)
	}
	if ticket != nil {
		ticket.resumers++
		req.Resumes = &ticket.StandIn
	}
	c := &simCaller{caller: newCaller(req), process: p, id: s.arrivals, stage: queued, resumes: ticket}
	p.callers = append(p.callers, c)
	if p.lock == nil {
		l := New(&p.cfg, p.serial)
		p.lock = &l
	}
	p.send(Arrived{c.Claim})

	if s.oneIn(3) && !s.scripted() {
		s.after(s.upTo(pick(s, 4*s.latency, time.Second)), p, c.giveUp)
	}
}

func (c *simCaller) giveUp() {
	if p := c.process; c.stage == queued {
		p.sim.logf(p, "caller %d gives up", c.id)
		c.gaveUp = true
		p.send(Withdrawn{c.Claim})
	}
}

func (c *simCaller) hasNews() bool { return len(c.answers) > 0 || len(c.extensions) > 0 }

// collect acts on the answers that the last step gave.
func (c *simCaller) collect() {
	p, s := c.process, c.process.sim
	for len(c.answers) > 0 {
		err := <-c.answers
		s.logf(p, "caller %d is answered: %v", c.id, err)
		switch {
		case c.stage == queued && err == nil:
			c.stage = holding
			c.grant = p.lock.conversation.grantSerial
			c.undo = s.oneIn(10) && !s.scripted()
			s.checkGrant(c)
			s.steerGrant(c)
			c.work()
		case c.stage == queued:
			s.checkRejection(c, err)
			c.stage = done
		case c.stage == unlocking:
			s.checkUnlock(c, err)
			c.stage = done
			if err == nil && s.now < s.keptUntil && s.keptBy == c {
				s.steerBar()
			}
			if err == nil && c.transfers != nil {
				c.passTicket()
			}
		default:
			s.failf("caller %d got an answer too many: %v", c.id, err)
		}
	}
	c.extensions = slices.DeleteFunc(c.extensions, func(x simExtension) bool {
		if len(x.result) == 0 {
			return false
		}
		if err := <-x.result; err == nil && c.ended == nil && c.deadline < x.deadline {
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
	if s.scripted() {
		s.after(s.work, p, c.unlock)
		return
	}
	work := s.upTo(pick(s, 100*time.Microsecond, 100*time.Microsecond, 3*time.Millisecond, 30*time.Millisecond, c.Lease*2))
	if c.undo { // its context ended just as the grant came
		s.after(0, p, c.unlock)
		return
	}
	if s.oneIn(4) {
		s.after(s.upTo(work), p, c.extend)
	}
	if s.oneIn(6) {
		s.after(s.upTo(work), p, c.askAlert)
	}
	s.after(s.upTo(work), p, func() { _ = c.err(p.now()) }) // as Err and the hold's timer do
	s.after(work, p, c.unlock)
}

func (c *simCaller) askAlert() {
	if !c.alertAsked {
		c.alertAsked = true
		c.process.send(AlertAsked{c.Claim})
	}
}

func (c *simCaller) unlock() {
	p, s := c.process, c.process.sim
	if c.leaving {
		return // it was hurried
	}
	c.leaving = true
	s.steerUnlock(c)
	var e Event = Unlocked{c.Claim}
	switch {
	case c.undo:
		e = Undone{c.Claim}
	case !c.Shared && c.MinHold == 0 && s.oneIn(10) && !s.scripted():
		c.transfers = &simTicket{StandIn: store.StandIn{Owner: fmt.Sprint("ticket", c.id), TTL: pick(s, 50*time.Millisecond, time.Second)}, made: s.now}
		e = Transferred{c.Claim, &c.transfers.StandIn}
	}
	s.logf(p, "caller %d unlocks: %T", c.id, e)
	if c.wanted > 0 {
		s.tally["wanted"]++
	}
	c.surrender(p.now())
	// The lock may take other steps before this event reaches it.
	s.after(sometimes(s.Rand, 4, s.upTo(s.latency)), p, func() {
		if c.lost() {
			p.send(Lapsed{c.Claim})
		}
		if c.stage = unlocking; !p.send(e) {
			if c.lost() {
				c.Deadline = LongAgo
			}
			c.answers <- c.whyEnded()
			c.collect()
		}
	})
	if c.transfers != nil && s.oneIn(4) {
		s.after(s.upTo(4*s.latency), p, func() {
			if c.gaveUp = c.stage == unlocking; c.gaveUp {
				p.send(Withdrawn{c.Claim})
			}
		})
	}
}

// passTicket has a transfer resumed by nobody, by one process, or by two.
func (c *simCaller) passTicket() {
	s := c.process.sim
	for range s.IntN(3) {
		p := s.processes[s.IntN(len(s.processes))]
		s.after(s.upTo(pick(s, s.latency, c.transfers.TTL*3/2)), p, func() { p.startCaller(s.randomLease(), c.transfers) })
	}
}

func (c *simCaller) extend() {
	p, s := c.process, c.process.sim
	if c.err(p.now()) != nil || p.lock == nil {
		return
	}
	d := s.upTo(4 * c.Lease)
	e, result := c.extension(p.now(), d)
	s.logf(p, "caller %d extends by %v", c.id, d)
	c.extensions, c.extendedTo = append(c.extensions, simExtension{p.now().add(d), result}), p.now().add(e.ttl)
	p.send(e)
}

// valid is Err() == nil, but does not end the hold by looking at it.
func (c *simCaller) valid() bool {
	return c.stage == holding && c.ended == nil && c.process.now() < c.deadline
}
