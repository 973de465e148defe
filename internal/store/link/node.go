package link

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Node is one address, and a session's connections to it.
type Node struct {
	Addr    string
	session *session
	ctx     context.Context // its connections end with it
	cancel  context.CancelFunc

	dialPolicy *dialPolicy               // for all of its dials
	used       atomic.Bool               // for more than a look at a Cluster's layout
	cededAt    atomic.Pointer[time.Time] // when a layout last gave a slot of its to another; nil if none has

	// Calls share one connection, so that a release stays behind the timed-out
	// acquire that it undoes.
	shared    atomic.Pointer[Conn]
	replacing pacer

	dialingSpare pacer         // dials every other connection
	idle         chan *Conn    // just dialled, or kept for the next WAIT
	waits        chan struct{} // has a token for each connection in use for WAIT

	enrolling sync.Mutex // held to add to open
	open      sync.Map   // has each *Conn that has been accepted as a key, until it ends
}

func newNode(s *session, addr string) *Node {
	// A dial begins only while none is idle, so it finds room beside all that WAITs give back.
	n := &Node{Addr: addr, session: s, idle: make(chan *Conn, maxWaits+1), waits: make(chan struct{}, maxWaits)}
	n.ctx, n.cancel = context.WithCancel(s.ctx)
	n.dialPolicy = s.link.dialPolicy.fresh()
	n.replacing = pacer{link: s.link, work: n.replace, needless: n.connected, pause: dialPause, dialPolicy: n.dialPolicy}
	n.dialingSpare = pacer{link: s.link, work: n.dialSpare, dialPolicy: n.dialPolicy}
	return n
}

// use notes that the node is wanted for more than its layout.
func (n *Node) use() *Node {
	if !n.used.Load() {
		n.used.Store(true)
	}
	return n
}

// Traits are those of the node's session.
func (n *Node) Traits() Traits { return n.session.Traits }

// Conn returns the connection that calls share. Do not close it. While that is quiet,
// Conn waits for it to answer or be replaced, so that calls do not pile up on it.
func (n *Node) Conn(ctx context.Context) (*Conn, error) {
	if conn := n.shared.Load(); conn.answering() {
		return conn, nil
	}
	if err := n.dialPolicy.standingError(time.Now()); err != nil {
		return nil, n.hintWhoNamed(unsent(err))
	}
	return n.awaitShared(ctx)
}

// hintWhoNamed adds to a failure to connect who named the address, unless the user did.
func (n *Node) hintWhoNamed(err error) error {
	s := n.session
	switch known := s.routes.Load(); {
	case err == nil:
	case known != nil && !slices.Contains(s.seeds, n.Addr):
		return Hint(err, known.namedBy+" names "+n.Addr+" as a node")
	case s.link.sentinels != nil && s != s.link.sentinels.session:
		return s.link.sentinels.hintWhoNamed(err)
	}
	return err
}

func (n *Node) connected() bool { return n.shared.Load().answering() }

// serving reports whether the node is connected to a peer that has sent no key elsewhere.
func (n *Node) serving() bool {
	conn := n.shared.Load()
	return conn.answering() && !conn.redirected.Load()
}

// conns yields the node's connections, whoever is using them.
func (n *Node) conns(yield func(*Conn) bool) {
	n.open.Range(func(conn, _ any) bool { return yield(conn.(*Conn)) })
}

// drop closes a connection that has failed. The idle ones are unlikely to be better.
func (n *Node) drop(conn *Conn) {
	for {
		conn.Close()
		select {
		case conn = <-n.idle:
		default:
			return
		}
	}
}
