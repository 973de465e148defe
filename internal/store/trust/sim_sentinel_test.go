package trust_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// Sentinel's own timings.
const (
	pingPeriod    = time.Second
	helloPeriod   = 2 * time.Second
	infoPeriod    = 10 * time.Second
	promotionTime = 170 * time.Millisecond // from +try-failover
	convertAfter  = 8 * time.Second        // for which a second primary is left alone
)

// A group is a model of a primary, its replicas and their sentinels. Beside it stands
// another of the same name, with a higher epoch. The two never exchange hellos: if they
// did, Sentinel itself would make one group of them.
type group struct {
	*sim
	size      int
	sentinels []*sentinel // ours, retired ones included
	reigning  *server     // the latest to be promoted
	epoch     int64       // of that promotion
	template  string      // the primary's address in the file from which sentinels are made
	strangers []*sentinel
	theirs    *server // the strangers' primary

	deaf        bool // no process may subscribe to +try-failover
	noID        bool // or ask for a sentinel's id
	keepClients bool // a demoted primary keeps its connections, and takes writes
}

// A sentinel is a model of one.
type sentinel struct {
	*host
	id       string
	suffix   string // byName, if it announces host names
	dissents bool   // it was set up to watch a server of its own

	primary      string // the address that it watches
	epoch        int64
	run          string
	infoAt       instant // when it last asked for that
	heardAt      instant // when the primary last answered
	unansweredAt instant // since when it has not; never, if it does
	replicas     []*server
	peers        []peer
	strayAt      instant // since when it has seen a server that should follow the primary, and does not

	trying   bool    // it shows failover_in_progress
	promoted string  // the address that it names meanwhile, once it has seen the promotion
	tryAt    instant // the earliest time for its next attempt
}

// A peer is an entry in a sentinel's list.
type peer struct {
	id, addr string
	heardAt  instant
}

func newGroup(s *sim) deployment {
	g := &group{sim: s, size: pick(s, 3, 3, 3, 5)}
	g.deaf = s.oneIn(4)
	g.noID = s.oneIn(6)
	g.keepClients = !s.gentle && s.oneIn(6)
	s.logf("world", "deaf %v, no MYID %v, demoted primaries keep clients %v", g.deaf, g.noID, g.keepClients)
	g.found(nil)
	var machines []*host
	for _, n := range g.sentinels {
		machines = append(machines, n.host)
	}
	s.writeURL(machines)

	g.theirs = s.newServer(nil)
	g.theirs.stranger = true
	for range 2 {
		s.newServer(g.theirs).stranger = true
	}
	for range pick(s, 1, 3, 3, 5) {
		n := g.newSentinel(g.theirs.addr, 1000)
		n.stranger = true
		g.strangers = append(g.strangers, n)
	}
	g.introduce(g.strangers)
	if !s.gentle && s.oneIn(6) {
		g.dissent(pick(s, g.sentinels...))
	}
	return g
}

// found sets the group up, with its sentinels at some addresses or at new ones.
func (g *group) found(addrs []string) {
	g.reigning = g.newServer(nil)
	g.epoch = 0
	g.template = g.reigning.addr
	for range 1 + g.IntN(2) {
		g.newServer(g.reigning)
	}
	g.sentinels = nil
	for i := range g.size {
		n := g.newSentinel(g.template, 0)
		if i < len(addrs) {
			g.vacate(n.host)
			g.place(n.host, addrs[i])
		}
		g.sentinels = append(g.sentinels, n)
	}
	g.introduce(g.sentinels)
}

func (g *group) introduce(all []*sentinel) {
	for _, n := range all {
		for _, other := range all {
			if other != n {
				g.hello(n, other)
			}
		}
		g.ping(n)
	}
}

// dissent has n watch a server of its own at the group's epoch, which the sentinels never settle.
func (g *group) dissent(n *sentinel) {
	g.note("fault: one sentinel watches another server")
	n.dissents = true
	n.replicas = nil
	g.watch(n, g.newServer(nil).addr)
	g.ping(n)
}

func (g *group) newSentinel(primary string, epoch int64) *sentinel {
	n := &sentinel{host: g.newHost("s"), epoch: epoch, strayAt: never}
	n.sentinel = n
	n.id = n.name
	n.suffix = pick(g.sim, "", "", "", byName)
	g.watch(n, primary)
	g.every(pingPeriod, func() {
		if n.up {
			g.ping(n)
			g.consider(n)
		}
	})
	g.every(helloPeriod, func() { g.publish(n) })
	return n
}

// watch has n start afresh with a primary. Like a real one, it counts that as heard just now.
func (g *group) watch(n *sentinel, addr string) {
	n.primary = addr
	n.run = ""
	n.infoAt = never
	n.heardAt = g.now
	n.unansweredAt = never
	n.trying = false
	n.promoted = ""
}

// switchTo is +switch-master.
func (g *group) switchTo(n *sentinel, addr string) {
	g.logf(n.name, "switches to %s at epoch %d", addr, n.epoch)
	if old := g.resolve(n.primary).server; old != nil && !old.stranger && !n.dissents {
		n.replicas = append(n.replicas, old)
	}
	n.replicas = those(n.replicas, func(r *server) bool { return r.addr != addr })
	n.dissents = false
	g.watch(n, addr)
	g.tell(n, (*sentinelLink).ask)
}

// ping asks addresses, so whoever has one answers.
func (g *group) ping(n *sentinel) {
	for i, p := range n.peers {
		if g.talk(n.host, g.resolve(p.addr)) {
			n.peers[i].heardAt = g.now
		}
	}
	primary := g.resolve(n.primary)
	if !g.talk(n.host, primary) {
		if n.unansweredAt == never {
			n.unansweredAt = g.now
		}
		return
	}
	n.heardAt = g.now
	n.unansweredAt = never
	if g.now-n.infoAt < infoPeriod {
		return
	}
	n.infoAt = g.now
	n.run = primary.server.run
	for _, r := range g.replicasOf(primary.server) {
		if r.stranger == n.stranger && !slices.Contains(n.replicas, r) {
			n.replicas = append(n.replicas, r)
		}
	}
}

// publish sends n's hello to those that it lists, and through each server that it watches.
func (g *group) publish(n *sentinel) {
	if !n.up {
		return
	}
	fellows := g.sentinels
	if n.stranger {
		fellows = g.strangers
	}
	for _, other := range fellows {
		if other == n || !other.up {
			continue
		}
		relays := func(r *server) bool {
			return r != nil && other.watches(r) && g.talk(n.host, r.host) && g.talk(other.host, r.host)
		}
		listed := slices.ContainsFunc(n.peers, func(p peer) bool { return p.addr == other.addr })
		if (listed && g.talk(n.host, other.host)) || relays(g.resolve(n.primary).server) || slices.ContainsFunc(n.replicas, relays) {
			g.hello(n, other)
		}
	}
}

func (n *sentinel) watches(r *server) bool {
	return n.primary == r.addr || slices.Contains(n.replicas, r)
}

// named returns its answer to GET-MASTER-ADDR-BY-NAME.
func (n *sentinel) named() string {
	if n.promoted != "" {
		return n.promoted
	}
	return n.primary
}

func (g *group) hello(from, to *sentinel) {
	if !slices.ContainsFunc(to.peers, func(p peer) bool { return p.id == from.id && p.addr == from.addr }) {
		to.peers = those(to.peers, func(p peer) bool { return p.id != from.id && p.addr != from.addr })
		to.peers = append(to.peers, peer{from.id, from.addr, g.now})
	}
	if from.epoch <= to.epoch {
		return
	}
	to.epoch = from.epoch
	if to.primary != from.named() {
		g.switchTo(to, from.named())
	}
}

func (g *group) seesDown(n *sentinel) bool {
	return n.unansweredAt != never && g.now-n.unansweredAt > g.downAfter
}

// consider starts a failover if a quorum sees the primary down, and else brings stray servers to heel.
func (g *group) consider(n *sentinel) {
	if n.stranger || n.trying {
		return
	}
	if !g.seesDown(n) {
		g.convert(n)
		return
	}
	voters := those(g.sentinels, func(other *sentinel) bool {
		listed := slices.ContainsFunc(n.peers, func(p peer) bool { return p.id == other.id })
		return other == n || (listed && g.talk(n.host, other.host) && other.primary == n.primary && g.seesDown(other))
	})
	if g.now < n.tryAt || 2*len(voters) <= g.size {
		return
	}
	for _, voter := range voters {
		voter.tryAt = g.now + 4*time.Second + g.upTo(time.Second)
	}
	g.try(n, 2*len(voters) > len(n.peers)+1)
}

func (g *group) convert(n *sentinel) {
	strays := those(n.replicas, func(r *server) bool { return r != g.reigning && r.follows != g.reigning && g.talk(n.host, r.host) })
	switch {
	case len(strays) == 0 || n.primary != g.reigning.addr || n.unansweredAt != never:
		n.strayAt = never
	case n.strayAt == never:
		n.strayAt = g.now
	case g.now-n.strayAt > convertAfter:
		g.reconfigure(strays[0])
	}
}

// reconfigure is REPLICAOF, and the CLIENT KILL that goes with it.
func (g *group) reconfigure(r *server) {
	if r.follows != g.reigning && !g.keepClients {
		r.life++
	}
	g.follow(r, g.reigning)
}

// try is one attempt at a failover. It returns how long n shows it, at most.
func (g *group) try(n *sentinel, elected bool) time.Duration {
	g.logf(n.name, "tries a failover, elected %v", elected)
	n.trying = true
	if !g.deaf {
		g.tell(n, (*sentinelLink).announce)
	}
	life := n.life
	watched := n.primary
	goesOn := func() bool { return n.life == life && n.trying && n.primary == watched }
	lasts := g.upTo(pick(g.sim, 200*time.Millisecond, 10*time.Second))
	if elected {
		lasts = promotionTime
	}
	g.after(lasts, func() {
		if !goesOn() {
			return
		}
		fit := those(n.replicas, func(r *server) bool { return r.follows != nil && g.talk(n.host, r.host) })
		if !elected || len(fit) == 0 {
			g.note("an attempt at a failover fails")
			n.trying = false
			return
		}
		g.crown(pick(g.sim, fit...))
		g.conclude(n, goesOn)
	})
	return lasts + 3*time.Second
}

func (g *group) crown(heir *server) {
	g.note("a replica is promoted")
	g.promote(heir, g.reigning)
	heir.life++
	g.reigning = heir
	g.epoch++
}

// conclude has n see the promotion in the heir's next INFO, and switch once the replicas follow.
func (g *group) conclude(n *sentinel, goesOn func() bool) {
	heir := g.reigning
	epoch := g.epoch
	g.after(g.upTo(time.Second), func() {
		if !goesOn() {
			return
		}
		g.logf(n.name, "names %s at epoch %d", heir.addr, epoch)
		n.epoch = epoch
		n.promoted = heir.addr
		g.publish(n)
		for _, r := range n.replicas {
			if heir == g.reigning && r.follows != nil && g.talk(n.host, r.host) {
				g.reconfigure(r)
			}
		}
		g.after(time.Second+g.upTo(time.Second), func() {
			if goesOn() {
				g.switchTo(n, heir.addr)
			}
		})
	})
}

// tell publishes an event to the processes that are connected to n.
func (g *group) tell(n *sentinel, receive func(*sentinelLink, *asker)) {
	for _, p := range g.processes {
		l := p.link.(*sentinelLink)
		for _, a := range l.askers {
			if a.conn.open() && a.conn.peer == n.host && a.conn.life == n.life && g.talk(p.host, n.host) {
				p.soon(func() { receive(l, a) })
			}
		}
	}
}

// view returns what the link makes of n's replies.
func (g *group) view(n *sentinel) trust.View {
	v := trust.View{Primary: n.named() + n.suffix, Epoch: n.epoch, DownAfter: g.downAfter, Replicas: len(n.replicas)}
	if !g.noID {
		v.ID = n.id
	}
	v.Silence = trust.Unheard // SENTINEL MASTER speaks of the old primary until the failover is quite over
	if n.promoted == "" {
		v.RunID = n.run
		v.Silence = g.now - n.heardAt
		v.FailingOver = n.trying
	}
	for _, p := range n.peers {
		v.Peers = append(v.Peers, trust.Peer{ID: p.id, Addr: p.addr, Silence: g.now - p.heardAt})
	}
	return v
}

// start brings a sentinel back with the file that it had, or with the template.
func (g *group) start(n *sentinel, fromTemplate bool) {
	if n.up || n.gone {
		return
	}
	g.logf(n.name, "starts at %s, from the template %v", n.addr, fromTemplate)
	n.up = true
	g.watch(n, n.named())
	if fromTemplate {
		n.id = fmt.Sprint(n.name, "/", n.life)
		n.epoch = 0
		n.peers = nil
		n.replicas = nil
		n.dissents = false
		g.watch(n, g.template)
	}
}

func (g *group) primary(int) *server { return g.reigning }

func (g *group) serve(*server, int, bool) redirection { return redirection{} }

func (g *group) repair() {
	if g.reigning.gone {
		g.crown(g.newServer(g.reigning))
	}
	ours := those(g.sentinels, func(n *sentinel) bool { return !n.gone })
	for _, n := range ours {
		g.start(n, false)
		n.trying = false
		if n.epoch < g.epoch || (n.primary != g.reigning.addr && !n.dissents) {
			n.epoch = g.epoch
			g.switchTo(n, g.reigning.addr)
		}
		for _, r := range n.replicas {
			if r != g.reigning {
				g.reconfigure(r)
			}
		}
		n.peers = nil // as SENTINEL RESET does, so that nobody names those that have retired
	}
	g.introduce(ours)
}
