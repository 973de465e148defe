package trust_test

import (
	"fmt"
	"strings"
	"time"
)

const (
	// timeout is how long a process waits for a silent peer.
	timeout = 2 * time.Second
	// keepAlive is how long an idle connection takes to find that its peer is silent.
	keepAlive = 3 * time.Second
	// byName turns an address into a second one for the same machine, as a host name does.
	byName = ".name"
)

// A network is the machines, and the partitions between them.
type network struct {
	hosts    map[string]*host // who has each address now
	machines []*host          // all that there have been, in order
	issued   int              // how many addresses have been given out
	cuts     int              // how many partitions there have been
	inForce  uint64           // a bit for each that has yet to heal
}

// A host is a machine, with a server, a sentinel or a process on it.
type host struct {
	name, addr string
	arrivedAt  instant // when it got that address
	stranger   bool    // it belongs to another deployment

	up     bool
	silent bool // while it is down, it does not even refuse
	gone   bool // it will not start again
	life   int  // rises whenever its connections end

	left, right uint64 // a bit for each partition that has it on that side

	server   *server
	sentinel *sentinel
}

func (s *sim) newHost(kind string) *host {
	h := &host{name: fmt.Sprint(kind, len(s.machines)), up: true}
	s.machines = append(s.machines, h)
	s.place(h, s.newAddress())
	return h
}

func (s *sim) newAddress() string {
	s.issued++
	return fmt.Sprint("@", s.issued-1)
}

// place moves a machine to an address. The one that it had still leads to it, unless another takes that.
func (s *sim) place(h *host, addr string) {
	s.hosts[addr] = h
	h.addr = addr
	h.arrivedAt = s.now
}

// vacate leaves nothing at a machine's address but a refusal, or silence.
func (s *sim) vacate(h *host) {
	if s.hosts[h.addr] == h {
		s.hosts[h.addr] = &host{name: "nobody", addr: h.addr, silent: h.silent, left: h.left, right: h.right}
	}
}

func (n *network) resolve(addr string) *host { return n.hosts[strings.TrimSuffix(addr, byName)] }

func (n *network) cutOff(a, b *host) bool { return (a.left&b.right|a.right&b.left)&n.inForce != 0 }

func (n *network) talk(a, b *host) bool { return a.up && b.up && !n.cutOff(a, b) }

// mute reports whether nothing at all comes back from to.
func (n *network) mute(from, to *host) bool { return n.cutOff(from, to) || (!to.up && to.silent) }

// partition parts two sets of machines for a time. Any other machine reaches both.
func (s *sim) partition(left, right []*host, lasts time.Duration) {
	bit := uint64(1) << s.cuts
	s.cuts++
	s.inForce |= bit
	var sides [2][]string
	for _, h := range left {
		h.left |= bit
		sides[0] = append(sides[0], h.name)
	}
	for _, h := range right {
		h.right |= bit
		sides[1] = append(sides[1], h.name)
	}
	s.logf("net", "parts %v from %v for %v", sides[0], sides[1], lasts)
	s.after(lasts, func() {
		s.logf("net", "joins %v to %v", sides[0], sides[1])
		s.inForce &^= bit
	})
}

func (s *sim) stop(h *host, silent bool) {
	s.logf(h.name, "stops, silent %v", silent)
	h.up = false
	h.silent = silent
	h.life++
}

// A conn is a process's connection.
type conn struct {
	peer    *host
	life    int     // the peer's, when it was made
	aliveAt instant // when the peer last answered its keep-alive
	closed  bool

	madeAt        instant
	replicaUsedAt instant // when a script first found the peer to be a replica; 0 if none has
}

func (c *conn) open() bool { return c != nil && !c.closed }

// probe closes c if the process can tell by now that it is broken, and reports whether it did.
func (p *process) probe(c *conn) (broke bool) {
	switch {
	case !c.open():
		return false
	case p.mute(p.host, c.peer):
		c.closed = p.now-c.aliveAt >= keepAlive
	default:
		c.aliveAt = p.now
		c.closed = c.life != c.peer.life
	}
	return c.closed
}

// dial connects to an address. refused says that nothing listens there.
func (p *process) dial(addr string, connected func(*conn), failed func(refused bool)) {
	p.checkDial(addr)
	p.soon(func() {
		peer := p.resolve(addr)
		switch {
		case p.mute(p.host, peer):
			p.after(timeout, func() { failed(false) })
		case !peer.up:
			failed(true)
		default:
			connected(&conn{peer: peer, life: peer.life, aliveAt: p.now, madeAt: p.now})
		}
	})
}

// exchange has the peer run a request, and brings back the reply. Either can be lost, which closes c.
func (p *process) exchange(c *conn, run, replied, failed func()) {
	travel := func(arrive func()) {
		p.soon(func() {
			switch {
			case c.closed:
				failed()
			case p.mute(p.host, c.peer):
				p.after(timeout, func() {
					c.closed = true
					failed()
				})
			case c.life != c.peer.life:
				c.closed = true
				failed()
			default:
				arrive()
			}
		})
	}
	travel(func() {
		run()
		travel(replied)
	})
}
