package trust_test

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A sentinelLink is a process's way to a Sentinel group.
type sentinelLink struct {
	p         *process
	g         *group
	sentinels *trust.Sentinels
	askers    []*asker

	choice  trust.Choice
	primary trust.Primary
	route   *route // nil until there is a choice
	run     string // of the server that was last reached by it
	looking *conn  // on which the primary is being asked about its replicas

	evidence
}

// An asker is the loop that asks one sentinel.
type asker struct {
	addr    string
	conn    *conn
	round   int  // rises with each question, which calls off the sleep before it
	busy    bool // a question is open
	again   bool // and another is to follow at once
	stopped bool
}

func (g *group) newLink(p *process) link {
	return &sentinelLink{p: p, g: g, sentinels: trust.NewSentinels(g.clock(), g.url), primary: trust.Primary{Lease: g.lease}, evidence: newEvidence()}
}

func (l *sentinelLink) tend() {
	if l.route == nil {
		l.choose()
	}
	for _, a := range l.askers {
		if l.p.probe(a.conn) {
			l.ask(a)
		}
	}
	if l.p.connect(l.route) && !l.looking.open() && !l.p.clock().Before(l.sentinels.LookDue()) {
		l.look()
	}
}

// choose brings the askers and the route into line with what the process believes.
func (l *sentinelLink) choose() {
	choice := l.sentinels.Choose(l.p.clock())
	addrs := l.sentinels.Addrs()
	for _, a := range l.askers {
		a.stopped = !slices.Contains(addrs, a.addr)
		if a.stopped {
			l.p.sayf("forgets %s", a.addr)
			l.p.note("a sentinel's address is forgotten")
		}
	}
	l.askers = slices.DeleteFunc(l.askers, func(a *asker) bool { return a.stopped })
	for _, addr := range addrs {
		if !slices.ContainsFunc(l.askers, func(a *asker) bool { return a.addr == addr }) {
			a := &asker{addr: addr}
			l.askers = append(l.askers, a)
			l.ask(a)
		}
	}

	old := l.choice
	l.choice = choice
	if choice.Addr == old.Addr && choice.Term == old.Term {
		return
	}
	l.p.sayf("chooses %s at epoch %d, term %d, named by %s", choice.Addr, choice.Epoch, choice.Term, choice.NamedBy)
	l.recordChoice(old)
	if old.Addr != "" && choice.Term != old.Term {
		l.primary.Succeed(l.p.clock())
	}
	if l.route != nil && l.route.conn != nil {
		l.route.conn.closed = true
	}
	if choice.Addr != old.Addr {
		l.run = ""
	}
	l.route = &route{addr: choice.Addr, primary: &l.primary, brokeAt: l.p.now}
	l.p.connect(l.route)
}

func (l *sentinelLink) announce(a *asker) {
	l.p.sayf("hears +try-failover from %s", a.addr)
	l.recordWarning(a)
	l.sentinels.Announce(l.p.clock(), a.addr)
	l.ask(a)
}

func (l *sentinelLink) ask(a *asker) {
	if a.stopped || a.busy {
		a.again = true
		return
	}
	a.busy = true
	a.round++
	if a.conn.open() {
		l.question(a)
		return
	}
	l.p.dial(a.addr, func(c *conn) {
		a.conn = c
		l.question(a)
	}, func(refused bool) { l.miss(a, refused) })
}

func (l *sentinelLink) question(a *asker) {
	asked := l.p.now
	n := a.conn.peer.sentinel
	var view trust.View
	l.p.exchange(a.conn, func() { view = l.g.view(n) }, func() {
		if !a.stopped {
			l.recordAnswer(a.addr, n, asked, view)
			l.sentinels.Hear(l.p.clock(), timeOf(asked), a.addr, view)
			l.rest(a)
		}
	}, func() { l.miss(a, false) })
}

func (l *sentinelLink) miss(a *asker, refused bool) {
	if !a.stopped {
		l.recordMiss(a.addr, refused)
		l.sentinels.Miss(l.p.clock(), a.addr, refused)
		l.rest(a)
	}
}

func (l *sentinelLink) rest(a *asker) {
	l.choose()
	sleep := l.sentinels.Interval(l.p.clock(), a.addr)
	if a.again {
		sleep = 0
	}
	a.busy = false
	a.again = false
	round := a.round
	l.p.after(sleep, func() {
		if a.round == round {
			l.ask(a)
		}
	})
}

func (l *sentinelLink) look() {
	l.looking = l.route.conn
	term := l.choice.Term
	at := l.route.conn.peer.server
	look := trust.Look{Asked: l.p.clock(), Denied: l.p.noInfo}
	l.p.exchange(l.route.conn, func() {
		if !look.Denied {
			look.Lags = l.p.lags(at)
		}
	}, func() {
		l.looking = nil
		l.recordLook(look)
		if !l.sentinels.Look(l.p.clock(), term, look) {
			return
		}
		l.p.sayf("deposes %s", at.name)
		for _, h := range l.p.holds {
			if h != nil && h.grantedIn != nil {
				l.p.lose(h, "its primary has no proof")
			}
		}
	}, func() {})
}

func (l *sentinelLink) routeOf(int) *route { return l.route }

func (l *sentinelLink) greet(r *route, c *conn) bool {
	at := c.peer.server
	if r != l.route {
		return false
	}
	if at.follows != nil {
		l.p.note("a replica is refused at the dial")
		l.primary.Succeed(l.p.clock())
		return false
	}
	restarted := l.run != "" && l.run != at.run
	l.recordContact(restarted)
	if !l.p.noInfo {
		l.run = at.run
	}
	if restarted {
		l.sentinels.Restarted(l.p.clock())
		for _, a := range l.askers {
			l.ask(a)
		}
	}
	return true
}

func (l *sentinelLink) admit(need trust.Need) bool {
	err := l.sentinels.Admit(l.p.clock(), need)
	switch {
	case err == nil:
	case errs.HeldBack(err) > 0:
		l.p.note("a call is held back")
	default:
		l.p.note("a call is refused")
	}
	return err == nil
}

func (l *sentinelLink) redirect(*call, redirection) { l.p.failf("only a Cluster redirects") }

// answered has the link ask a server for its role, soon after it was used.
func (l *sentinelLink) answered(c *call) {
	used := c.conn
	if used.peer.server.follows == nil {
		return
	}
	l.p.after(l.p.upTo(50*time.Millisecond), func() {
		used.closed = true
		l.primary.Succeed(l.p.clock())
	})
}
