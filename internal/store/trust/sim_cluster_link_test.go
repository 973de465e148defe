package trust_test

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// How often the layout is asked for.
const (
	refreshUsually = 2 * time.Second
	refreshSoon    = 500 * time.Millisecond // after trouble
	// askNextAfter is how long one node has to answer, before the next is asked as well.
	askNextAfter = 100 * time.Millisecond
)

// A clusterLink is a process's way to a Cluster.
type clusterLink struct {
	p       *process
	c       *cluster
	cluster *trust.Cluster // nil until the URL has led to one
	routes  map[string]*route

	refreshing  bool
	refreshedAt instant
	troubled    bool            // a node has failed or redirected since then
	moved       map[string]bool // the addresses that have answered MOVED since the last layout
	restarted   bool            // it has started afresh, so every primary is a successor

	founder *server            // of the Cluster that the URL has led it to
	oursAt  instant            // when a node of ours last gave a layout
	namedAt map[string]instant // when each address was last named by a node that had proved itself
}

func (c *cluster) newLink(p *process) link {
	return &clusterLink{p: p, c: c, routes: map[string]*route{}, moved: map[string]bool{}, refreshedAt: never, oursAt: never, namedAt: map[string]instant{}}
}

func (l *clusterLink) tend() {
	for _, r := range l.routes {
		if r.conn.open() {
			r.brokeAt = l.p.now
			l.p.probe(r.conn)
		}
	}
	pause := refreshUsually
	if l.troubled || l.cluster == nil {
		pause = refreshSoon
	}
	if !l.refreshing && l.p.now-l.refreshedAt >= pause {
		l.refresh()
	}
}

// askLayout asks a node on a connection of its own. It gives nil if there is no answer.
func (l *clusterLink) askLayout(addr string, done func(*server, trust.Layout)) {
	l.p.dial(addr, func(c *conn) {
		done(c.peer.server, l.c.layout(c.peer.server))
	}, func(bool) { done(nil, nil) })
}

// refresh asks the known addresses in random order and then the URL's, until one of ours answers.
func (l *clusterLink) refresh() {
	l.refreshing = true
	l.troubled = false
	var addrs []string
	if l.cluster != nil {
		addrs = those(l.cluster.Routes().Addrs, func(addr string) bool { return !slices.Contains(l.p.url, addr) })
		l.p.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	}
	addrs = append(addrs, l.p.url...)

	var over bool
	var failures, strangers int
	finish := func() {
		over = true
		l.refreshing = false
		l.refreshedAt = l.p.now
	}
	var ask func(i int)
	ask = func(i int) {
		if over || i == len(addrs) {
			return
		}
		l.p.after(askNextAfter, func() { ask(i + 1) })
		l.askLayout(addrs[i], func(from *server, layout trust.Layout) {
			if over {
				return
			}
			if layout != nil && l.hear(from, layout) {
				finish()
				return
			}
			failures++
			if layout != nil && slices.Contains(l.p.url, addrs[i]) {
				strangers++
			}
			if failures == len(addrs) {
				finish()
				l.miss(strangers)
			}
		})
	}
	ask(0)
}

func (l *clusterLink) hear(from *server, layout trust.Layout) (ours bool) {
	if l.cluster == nil {
		l.p.sayf("takes the layout of %s: %v", from.name, layout)
		l.cluster = trust.NewCluster(len(l.p.url), layout)
		l.founder = from.node.founder
		for _, addr := range l.cluster.Routes().Primaries {
			if l.restarted {
				l.route(addr).primary.Succeed(l.p.clock())
			}
		}
		l.recordLayout(layout)
		return true
	}
	before := l.cluster.Routes().Primaries
	successors, ours := l.cluster.Hear(layout, func(addr string) bool {
		return l.routes[addr] != nil && l.routes[addr].conn.open() && !l.moved[addr]
	})
	l.checkVerdict(from, ours)
	if !ours {
		l.p.note("a stranger's layout is refused")
		return false
	}
	clear(l.moved)
	l.recordLayout(layout)
	if now := l.cluster.Routes().Primaries; !slices.Equal(before, now) {
		l.p.sayf("hears from %s of the primaries %v, with the successors %v", from.name, now, successors)
	}
	for _, addr := range successors {
		l.p.note("a successor is found")
		l.route(addr).primary.Succeed(l.p.clock())
		l.p.checkHolds()
	}
	return true
}

func (l *clusterLink) miss(strangers int) {
	l.troubled = true
	if l.cluster == nil || !l.cluster.Miss(l.p.clock(), strangers) {
		return
	}
	l.p.sayf("starts afresh")
	l.checkFreshStart(strangers)
	l.restarted = true
	l.cluster = nil
	for _, r := range l.routes {
		if r.conn != nil {
			r.conn.closed = true
		}
	}
	clear(l.routes)
	l.p.checkHolds()
}

func (l *clusterLink) route(addr string) *route {
	if l.routes[addr] == nil {
		l.routes[addr] = &route{addr: addr, primary: &trust.Primary{Lease: l.p.lease}}
	}
	return l.routes[addr]
}

func (l *clusterLink) routeOf(name int) *route {
	if l.cluster == nil {
		return nil
	}
	r := l.route(l.cluster.Routes().Primary(slotOf(name)))
	if r.dialAt > l.refreshedAt {
		l.troubled = true
	}
	return r
}

func (l *clusterLink) greet(r *route, c *conn) bool {
	if l.routes[r.addr] != r {
		return false
	}
	ours := l.cluster.Routes().Layout.SameCluster(l.c.layout(c.peer.server))
	if !ours {
		l.p.note("a stranger is refused at the dial")
		return false
	}
	// If it is promoted before the layout says so, that must not go unnoticed on an open connection.
	if c.peer.server.follows != nil {
		l.p.note("a replica is refused at the dial")
		r.primary.Succeed(l.p.clock())
		return false
	}
	return true
}

func (l *clusterLink) admit(trust.Need) bool { return true }

// redirect follows an ASK at once. After a MOVED the layout is put right, and the call made again by that.
func (l *clusterLink) redirect(c *call, to redirection) {
	l.troubled = true
	if to.moved != "" {
		l.moved[c.route.addr] = true
	}
	switch {
	case l.cluster == nil:
	case to.ask != "":
		l.namedAt[to.ask] = l.p.now
		l.follow(c, to.ask, true)
	case to.moved != "" && slices.Contains(l.cluster.Routes().Primaries, to.moved):
		l.follow(c, to.moved, false)
	case to.moved != "":
		l.namedAt[to.moved] = l.p.now
		l.askLayout(to.moved, func(from *server, layout trust.Layout) {
			if layout != nil && l.cluster != nil {
				l.hear(from, layout)
			}
		})
	}
}

// follow sends a call on, once. It is dropped if the process has moved on meanwhile.
func (l *clusterLink) follow(c *call, addr string, asking bool) {
	current := l.p.holds[c.name]
	if c.redirected || (current != nil && current != c.hold) {
		return
	}
	l.p.send(&call{hold: c.hold, script: c.script, need: c.need, route: l.route(addr), asking: asking, redirected: true})
}

func (l *clusterLink) answered(c *call) {
	if c.asking && c.script == renew {
		l.p.note("a hold is renewed at a node that imports it")
	}
}
