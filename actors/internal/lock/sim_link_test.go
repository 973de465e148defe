package lock

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var (
	errTimeout  = &errs.Fault{Err: errors.New("timeout")}
	errRefused  = &errs.Fault{Err: errors.New("connection refused"), Unsent: true}
	errOverload = &errs.Fault{Err: errors.New("overload"), Unsent: true}
	errDenied   = &errs.Fault{Err: errors.New("NOPERM"), Lasting: true}
	errDeposed  = &errs.Fault{Err: errors.New("the primary may have been replaced"), Unsent: true, Deposed: true}
)

func heldBack(wait time.Duration) error {
	return &errs.Fault{Err: errors.New("the primary may have changed"), Unsent: true, HeldBack: wait}
}

// A simServer is a model that may lag, stall or be down.
type simServer struct {
	model
	name                    string
	peer                    *store.Peer
	forgotten               []modelStake // by a restart, though their holders still count on them
	offersDeclined          int          // since it last took a stand-in
	lag                     time.Duration
	stalledUntil, downUntil time.Duration
}

func (s *sim) startServer() {
	server := &simServer{name: fmt.Sprint("s", len(s.servers))}
	server.peer = &store.Peer{RunID: server.name, Started: epoch.Add(-48 * time.Hour)}
	n := len(s.servers)
	server.model = model{now: &s.now, publish: func(m message) {
		for _, p := range s.processes {
			link := p.links[n]
			if m.inherited != 0 && m.process == p.name && s.faultRate > 0 && s.oneIn(4) {
				s.after(0, p, p.changeCallers)
			}
			if (m.process == "" && link.subscribed[store.Redisson]) ||
				(m.process == p.name && ((m.notice && link.reachable) || (!m.notice && link.subscribed[store.Own]))) {
				s.transmit(p, func() { p.hear(m) })
			}
		}
	}}
	s.servers = append(s.servers, server)
}

// A simLink is the sender and the network between one process and one server.
// Requests may wait in the process, and then be delayed, dropped, repeated or reordered.
type simLink struct {
	process    *simProcess
	server     *simServer
	subscribed [2]bool
	reachable  bool

	out, back   time.Duration // how long a request and a reply take; 0 if that varies
	cutUntil    time.Duration // its requests fail until then
	pausedUntil time.Duration // no Acquire is sent before then
}

type simRequest struct {
	*simLink
	req                      store.Request
	reply                    store.Reply
	to                       store.Receiver
	sent, recalled, answered bool
}

func (l *simLink) Submit(req *store.Request, _ store.Class, to store.Receiver) store.Pending {
	p, s := l.process, l.process.sim
	r := &simRequest{simLink: l, req: *req, to: to}
	wait := sometimes(s.Rand, 3, s.upTo(s.latency))
	if s.fault(2) {
		wait = s.upTo(pick(s, 30*time.Millisecond, time.Second))
	}
	p.unsettled++
	s.after(wait, p, r.write)
	return r
}

func (r *simRequest) Recall() bool {
	if !r.sent && !r.recalled {
		r.recalled = true
		r.process.unsettled--
		r.process.sim.tally["recalls"]++
	}
	return r.recalled
}

func (r *simRequest) Holdup() error {
	if r.sent {
		return nil
	}
	return errOverload
}

func (r *simRequest) answer(reply store.Reply, err error) {
	if !r.answered {
		r.answered = true
		r.process.unsettled--
		r.to.Receive(reply, err)
	}
}

func (r *simRequest) write() {
	p, s := r.process, r.process.sim
	if r.recalled {
		return
	}
	r.sent = true
	fail := func(after time.Duration, err error) { s.after(after, p, func() { r.answer(store.Reply{}, err) }) }
	if err := r.admit(); err != nil {
		s.tally["calls not admitted"]++
		fail(0, err)
		return
	}
	switch {
	case s.now < max(r.server.downUntil, r.cutUntil, p.cutUntil):
		fail(s.upTo(20*time.Millisecond), errRefused)
		return
	case s.fault(4):
		fail(s.delay(), []error{errRefused, errRefused, errDenied}[s.IntN(3)])
		return
	case s.faultRate > 0:
		fail(s.cfg.Timeout, errTimeout)
	}

	// A copy, from a connection that was given up. That of a check-in can do the most harm.
	if s.fault(2) || (s.faultRate > 0 && r.req.Op == store.Renew && r.req.Serial > r.req.Since && s.oneIn(3)) {
		s.copies++
		r.deliver(s.latency+s.upTo(pick(s, 200*time.Millisecond, 2*time.Second)), func() {
			if r.answered {
				r.run()
			}
		})
	}
	if s.fault(2) {
		return
	}
	sent, resent := p.Now(), s.fault(4)
	r.deliver(cmp.Or(r.out, s.delay()), func() {
		reply := r.run()
		if resent { // as package wire reads the second reply
			if reply = r.run(); !r.req.Keep.Any() {
				reply.Found = true
				if r.req.Op == store.Release && r.req.StandIn.TTL == 0 {
					reply.Outcome = store.Done
				}
			}
		}
		r.reply = reply
		r.reply.Sent = sent
		answer := func() { r.answer(r.reply, nil) }
		switch {
		case r.back > 0:
			s.after(r.back, p, answer)
		case s.now >= p.cutUntil:
			s.transmit(p, answer)
		}
	})
}

// admit plays a link that doubts its primary. Those of Redlock are never held back.
func (r *simRequest) admit() error {
	s := r.process.sim
	if s.cfg.Redlock {
		return nil
	}
	if s.fault(1) {
		r.pausedUntil = s.now + s.upTo(time.Second)
	}
	switch {
	case r.req.Op == store.Acquire && s.now < r.pausedUntil:
		return heldBack(r.pausedUntil - s.now)
	case s.fault(1):
		return heldBack(50 * time.Millisecond)
	case s.fault(1) && s.oneIn(2):
		return errDeposed
	}
	return nil
}

// deliver has the server call f, unless it is down by then.
func (r *simRequest) deliver(delay time.Duration, f func()) {
	s := r.process.sim
	r.process.unsettled++
	s.after(delay+r.server.lag, nil, func() {
		if s.now < r.server.stalledUntil {
			s.after(r.server.stalledUntil-s.now, nil, func() { r.land(f) })
		} else {
			r.land(f)
		}
	})
}

func (r *simRequest) land(f func()) {
	r.process.unsettled--
	if r.process.sim.now >= r.server.downUntil {
		f()
	}
}

func (r *simRequest) run() store.Reply {
	p, s, server := r.process, r.process.sim, r.server
	reply := server.do(p.name, &r.req)
	reply.Evictable = s.evicts
	reply.Peer = server.peer
	if s.trace != nil {
		s.logf(nil, "%s runs %s's %v #%d: outcome %d, key %v, queue %v", server.name, p.name, r.req.Op, r.req.Serial, reply.Outcome, server.stakes, server.queue)
	}
	if r.req.StandIn.New && reply.Outcome == store.Done {
		server.offersDeclined = 0
	} else if r.req.StandIn.New && r.req.Op == store.Restore {
		server.offersDeclined++
	}
	if r.req.Want.Resume {
		s.keptUntil = 0
	}
	return reply
}
