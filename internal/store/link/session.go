package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// minSession spaces the redials of an address that keeps leading to a replica.
const minSession = time.Second

// A session is a link's idea of where its servers are. Broken connections are
// replaced within it. It ends when sound connections lead to the wrong server, and
// takes them all with it.
type session struct {
	Traits
	link  *Link
	dial  func(c *Conn, limit time.Duration) error
	began time.Time

	ctx    context.Context
	cancel context.CancelFunc

	seeds []string
	home  *Node    // the seed that answered first; outside a Cluster, the only node
	nodes sync.Map // *Node, by address

	mu         sync.Mutex             // guards cluster
	cluster    *trust.Cluster         // nil outside a Cluster
	routes     atomic.Pointer[routes] // of cluster; nil until the session has its first layout
	refreshing pacer
	troubled   atomic.Bool // a node has failed or redirected since the latest look at the layout began
}

func newSession(l *Link, dial func(*Conn, time.Duration) error) *session {
	s := &session{link: l, dial: dial}
	s.refreshing = pacer{link: l, work: s.refresh, pause: layoutPause}
	s.ctx, s.cancel = context.WithCancel(l.ctx)
	return s
}

func (s *session) node(addr string) *Node {
	n, known := s.nodes.Load(addr)
	if !known {
		n, _ = s.nodes.LoadOrStore(addr, newNode(s, addr))
	}
	return n.(*Node)
}

func (s *session) eachNode(yield func(*Node) bool) {
	s.nodes.Range(func(_, node any) bool { return yield(node.(*Node)) })
}

// forget closes the connections to an address.
func (s *session) forget(addr string) {
	if n, known := s.nodes.LoadAndDelete(addr); known {
		n.(*Node).cancel()
	}
	s.link.clearWarning(addr)
}

// leave ends a session whose only server has said that it is not the primary, and
// reports whether it has ended. The address may lead to the new primary by now.
func (s *session) leave() bool {
	if !s.Cluster && time.Since(s.began) >= minSession {
		s.cancel()
		s.link.Logger.Debug("actorlock: the server is a replica, so its address is dialled again")
	}
	return s.ctx.Err() != nil
}
