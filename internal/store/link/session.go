package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// minSession is the least time for which a session lasts, though its server is a replica. It
// spaces the redials of an address that keeps leading to one.
const minSession = time.Second

// A session is a link's idea of where its servers are. Broken connections are
// replaced within it. It ends when sound connections lead to the wrong server, and
// takes them all with it.
type session struct {
	// These are fixed by newSession.

	// link owns the session.
	link *Link
	// dial gives a new Conn its client, as source.dial does.
	dial func(c *Conn, limit time.Duration) error
	// ctx ends with the session or the link, and takes every node with it.
	ctx context.Context
	// cancel ends the session.
	cancel context.CancelFunc

	// These are set while the session opens, and are fixed once it is the link's. They stay zero
	// in the session that holds the connections to sentinels.

	// Traits say whether the servers are a Cluster.
	Traits
	// openedAt is when the session had opened.
	openedAt time.Time
	// seeds are the addresses that the source gave to begin at.
	seeds []string
	// home is the only node outside a Cluster. In a Cluster it is the seed that gave the first layout.
	home *Node

	// nodes maps an address to its *Node. An entry is made on first use, and a node that is removed is ended.
	nodes sync.Map

	// These serve only a Cluster.

	// mu guards cluster, once the session is the link's.
	mu sync.Mutex
	// cluster decides which layouts are believed. It is nil outside a Cluster.
	cluster *trust.Cluster
	// routes has the latest routes of cluster, for calls to read with no lock. It is nil until the
	// session has its first layout, and never nil again.
	routes atomic.Pointer[routes]
	// refreshing runs refresh.
	refreshing pacer
	// troubled says that a node has failed or redirected since the latest refresh began.
	troubled atomic.Bool
}

func newSession(l *Link, dial func(*Conn, time.Duration) error) *session {
	s := &session{link: l, dial: dial}
	s.refreshing = pacer{link: l, work: s.refresh, pause: layoutPause}
	s.ctx, s.cancel = context.WithCancel(l.ctx)
	return s
}

// node returns the node at addr, and makes one if there is none. It dials nothing.
func (s *session) node(addr string) *Node {
	n, known := s.nodes.Load(addr)
	if !known {
		n, _ = s.nodes.LoadOrStore(addr, newNode(s, addr))
	}
	return n.(*Node)
}

// eachNode yields the session's nodes, in no order.
func (s *session) eachNode(yield func(*Node) bool) {
	s.nodes.Range(func(_, node any) bool { return yield(node.(*Node)) })
}

// forget removes the node at addr, and closes its connections.
func (s *session) forget(addr string) {
	if n, known := s.nodes.LoadAndDelete(addr); known {
		n.(*Node).cancel()
	}
	s.link.clearWarning(addr)
}

// leave ends a session whose only server has said that it is not the primary, since the address
// may lead to the new primary by now. It leaves alone a Cluster's session, and one that is younger
// than minSession. It reports whether the session has ended.
func (s *session) leave() (ended bool) {
	if !s.Cluster && time.Since(s.openedAt) >= minSession {
		s.cancel()
		s.link.Logger.Debug("actorlock: the server is a replica, so its address is dialled again")
	}
	return s.ctx.Err() != nil
}
