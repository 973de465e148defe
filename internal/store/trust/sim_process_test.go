package trust_test

import (
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

const (
	// tick is how often a process looks for something to do.
	tick = 100 * time.Millisecond
	// redial is the pause after a dial that failed.
	redial = 250 * time.Millisecond
	// urgency is the time left under which a renewal cannot wait.
	urgency = 500 * time.Millisecond
)

// A link is a model of package link: it asks the questions, and does as package trust says.
type link interface {
	// tend does what is due.
	tend()
	// routeOf returns the way to a name's primary, or nil if none is known.
	routeOf(name int) *route
	// greet is given a new connection, and reports whether to keep it.
	greet(*route, *conn) bool
	// admit reports whether the deployment may be sent a call.
	admit(trust.Need) bool
	// redirect deals with a server's refusal to run a script.
	redirect(*call, redirection)
	// answered is told that a server has run one.
	answered(*call)

	checkDial(addr string)
	checkSend(*call)
	// stranded returns why the URL cannot lead it to our deployment, or "".
	stranded() excuse
}

// A redirection is why a server of a Cluster has not run a script. It is zero if it has.
type redirection struct {
	moved, ask string // where to go instead
	down       bool   // it has lost the majority
}

// A route is the way to one server.
type route struct {
	addr     string
	primary  *trust.Primary
	conn     *conn
	dialling bool
	dialAt   instant // the earliest time for the next dial
	brokeAt  instant // when the connection was last seen to be open
}

// A hold is a lock that a process has, or is asking for.
type hold struct {
	process *process
	name    int
	flight  *conn // on which its latest call is on its way; nil if that has landed

	landedAt instant // when its latest call ended

	grantedAt   instant
	grantedIn   *era // nil until it is granted
	imported    bool // that was importing its slot
	knewBefore  bool // its process had used an earlier primary of the name by then
	grantedBy   *server
	era         *era // in which it was last confirmed
	confirmedBy *server

	facing   *era    // that of the server to which its calls now go
	facingAt instant // since when they have

	confirmedAt instant // when the call was sent that last confirmed it
	doubtedAt   instant // when the process last had reason to check it

	validUntil, renewAt, releaseAt instant
}

func (h *hold) busy() bool { return h.flight.open() }

// working reports whether its caller takes it for held. That ends with Unlock, whenever the release is sent.
func (h *hold) working(now instant) bool { return now < h.validUntil && now < h.releaseAt }

// A call is a script on its way.
type call struct {
	*hold
	script script
	need   trust.Need
	route  *route
	conn   *conn // on which it was sent

	redirected bool // another server has refused it
	asking     bool // with an ASK
}

// A process takes locks, keeps them for a while and releases them.
type process struct {
	*sim
	link
	host    *host
	latency time.Duration // one way, at most
	holds   [names]*hold

	used       [names]*era    // the latest in which a script of each name was answered
	usedBefore [names]bool    // there was one before that
	servedAt   [names]instant // when the rightful primary last answered an acquire
}

func (s *sim) startProcess() {
	neighbour := pick(s, s.machines...)
	p := &process{sim: s, host: s.newHost("p")}
	p.host.left = neighbour.left
	p.host.right = neighbour.right
	p.latency = pick(s, time.Millisecond, 5*time.Millisecond, 40*time.Millisecond)
	s.logf(p.host.name, "starts beside %s, with a latency of %v", neighbour.name, p.latency)
	s.processes = append(s.processes, p)
	p.link = s.deployment.newLink(p)
	s.every(tick, p.work)
}

func (p *process) sayf(format string, args ...any) { p.logf(p.host.name, format, args...) }

// soon plans do for when a message has travelled one way.
func (p *process) soon(do func()) { p.after(p.upTo(p.latency), do) }

func (p *process) work() {
	p.tend()
	for name, h := range p.holds {
		if h == nil && p.oneIn(5) {
			p.send(&call{hold: &hold{process: p, name: name}, script: acquire, need: trust.Lock, route: p.routeOf(name)})
		}
	}
	p.keepHolds()
}

func (p *process) keepHolds() {
	for name, h := range p.holds {
		if h == nil || h.grantedIn == nil {
			continue
		}
		r := p.routeOf(name)
		connected := p.connect(r)
		var facing *era
		if connected && r.conn.life == r.conn.peer.life {
			facing = r.conn.peer.server.eras[name]
		}
		if h.facing != facing {
			h.facing = facing
			h.facingAt = p.now
		}
		switch {
		case p.now >= h.validUntil:
			p.lose(h, "its lease ran out")
		case h.busy() || !connected:
		case p.now >= h.releaseAt:
			p.send(&call{hold: h, script: release, need: trust.Release, route: r})
		case h.doubtedAt > h.confirmedAt || h.validUntil-p.now < urgency:
			p.send(&call{hold: h, script: renew, need: trust.UrgentRenewal, route: r})
		case p.now >= h.renewAt:
			p.send(&call{hold: h, script: renew, need: trust.Renewal, route: r})
		}
	}
}

// connect reports whether r has a connection, and else sees to it that one is made.
func (p *process) connect(r *route) bool {
	if r == nil {
		return false
	}
	if r.conn.open() {
		r.brokeAt = p.now
		p.probe(r.conn)
	}
	if r.conn.open() || r.dialling || p.now < r.dialAt {
		return r.conn.open()
	}
	r.dialling = true
	failed := func(bool) {
		r.dialling = false
		r.dialAt = p.now + redial
	}
	p.dial(r.addr, func(c *conn) {
		if !p.greet(r, c) {
			failed(false)
			return
		}
		r.dialling = false
		r.conn = c
		p.reach(r)
	}, failed)
	return false
}

// reach tells the route's primary of its new connection.
func (p *process) reach(r *route) {
	at := r.conn.peer.server
	p.sayf("reaches %s at %s", at.run, r.addr)
	contact := trust.Contact{Addr: r.addr, Broke: timeOf(r.brokeAt)}
	if !p.noInfo {
		contact.RunID = at.run
		contact.Started = timeOf(at.startedAt)
	}
	if r.primary.Reach(p.clock(), contact) {
		p.checkHolds()
	}
}

// checkHolds has all holds renewed at once. One whose slot is moving is on another server than its route's.
func (p *process) checkHolds() {
	for _, h := range p.holds {
		if h != nil {
			h.doubtedAt = p.now
		}
	}
	p.keepHolds()
}

// send makes a call if it is admitted. If not, the process's next tick makes another.
func (p *process) send(c *call) {
	if !p.connect(c.route) || !p.admit(c.need) {
		return
	}
	if c.route.primary.Admit(p.clock(), c.need) != nil {
		p.note("a new lock sits out the pause")
		return
	}
	p.checkSend(c)
	switch c.script {
	case release:
		p.sayf("releases %d", c.name)
		p.holds[c.name] = nil
	case acquire:
		p.holds[c.name] = c.hold
	}
	c.conn = c.route.conn
	c.flight = c.conn

	var (
		sentAt  = p.now
		at      = c.route.conn.peer.server
		refusal redirection
		wrote   bool
		in      *era
	)
	p.exchange(c.route.conn, func() {
		refusal = p.deployment.serve(at, c.name, c.asking)
		if refusal == (redirection{}) {
			p.checkServer(c, at)
			wrote = p.execute(at, c.script, c.hold)
			in = at.eras[c.name]
		}
	}, func() {
		p.land(c)
		if refusal != (redirection{}) {
			p.redirect(c, refusal)
			return
		}
		p.settle(c, sentAt, in, wrote)
		p.answered(c)
	}, func() { p.land(c) })
}

// land ends a call's flight.
func (p *process) land(c *call) {
	if c.flight == c.conn {
		c.flight = nil
		c.landedAt = p.now
	}
	if c.script == acquire {
		p.holds[c.name] = nil
	}
}

// settle takes the answer to a script that was run in some era.
func (p *process) settle(c *call, sentAt instant, in *era, wrote bool) {
	h := c.hold
	at := c.conn.peer.server
	if last := p.used[h.name]; last != in {
		p.usedBefore[h.name] = last != nil && last.began < in.began
		p.used[h.name] = in
	}
	if c.script == acquire && at == p.deployment.primary(h.name) {
		p.servedAt[h.name] = p.now
	}
	switch {
	case c.script == acquire && wrote:
		p.sayf("is granted %d by %s", h.name, at.name)
		p.holds[h.name] = h
		h.grantedAt = p.now
		h.grantedIn = in
		h.grantedBy = at
		h.imported = c.asking
		h.knewBefore = p.usedBefore[h.name]
		h.releaseAt = min(p.now+p.upTo(pick(p.sim, time.Second, 5*time.Second, 40*time.Second)), max(stormEnd, p.now+tick))
	case p.holds[h.name] != h:
		return
	case !wrote:
		p.lose(h, "its key is gone")
		return
	}
	h.confirmedAt = sentAt
	h.era = in
	h.confirmedBy = at
	h.validUntil = sentAt + p.lease
	h.renewAt = sentAt + p.lease/3
}

func (p *process) lose(h *hold, why string) {
	p.sayf("loses %d: %s", h.name, why)
	p.holds[h.name] = nil
	if p.now < h.releaseAt {
		p.checkLoss(h, why)
	}
}
