package link

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Node is one address, and a session's connections to it. It is safe for concurrent use.
type Node struct {
	// These are fixed by newNode.

	// Addr is the host and the port that are dialed.
	Addr string
	// session owns the node.
	session *session
	// ctx ends with the node or its session, and takes every connection with it.
	ctx context.Context
	// cancel ends the node.
	cancel context.CancelFunc
	// dialPolicy serves all of the node's dials, whatever their connections are for.
	dialPolicy *dialPolicy

	// These guard themselves.

	// used is set for good once the node is wanted for more than a Cluster's layout.
	used atomic.Bool
	// cededAt is when a layout last gave one of the node's slots to another node. It is nil if none has.
	cededAt atomic.Pointer[time.Time]
	// shared is the connection that calls share, so that a release stays behind the timed-out
	// acquire that it undoes. It is nil until the first dial has succeeded, and may have ended or
	// be quiet. Only replace stores it.
	shared atomic.Pointer[Conn]
	// replacing runs replace.
	replacing pacer
	// dialingSpare runs dialSpare, which makes every connection but the shared one.
	dialingSpare pacer
	// idle has the spare connections that nobody is using: just dialed, or kept for the next WAIT.
	// They may have ended since.
	idle chan *Conn
	// waits has a token for each connection that is borrowed for WAIT, and so maxWaits at most.
	waits chan struct{}
	// reserve is the connection that is kept for renewals which replicas must confirm. It is nil until
	// one has been used for WAIT, and may have ended. Only keepAsReserve stores it.
	reserve atomic.Pointer[Conn]

	// enrolling is held to add to enrolled, so that two new connections are compared with each other.
	enrolling sync.Mutex
	// enrolled has as its keys each *Conn that has been accepted, until that ends. No two live
	// ones are known to lead to different incarnations.
	enrolled sync.Map
}

func newNode(s *session, addr string) *Node {
	n := &Node{
		Addr:       addr,
		session:    s,
		dialPolicy: s.link.dialPolicy.fresh(),
		// A dial begins only while none is idle, so it finds room beside all that WAITs give back.
		idle:  make(chan *Conn, maxWaits+1),
		waits: make(chan struct{}, maxWaits),
	}
	n.ctx, n.cancel = context.WithCancel(s.ctx)
	n.replacing = pacer{
		link:       s.link,
		work:       n.replace,
		needless:   n.connected,
		pause:      dialPause,
		dialPolicy: n.dialPolicy,
	}
	n.dialingSpare = pacer{link: s.link, work: n.dialSpare, dialPolicy: n.dialPolicy}
	return n
}

// markUsed notes that the node is wanted for more than its layout.
func (n *Node) markUsed() {
	if !n.used.Load() {
		n.used.Store(true)
	}
}

// Traits returns those of the node's session.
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

// hintWhoNamed adds to a failure to connect who named the node's address, unless the user did.
func (n *Node) hintWhoNamed(err error) error {
	if err == nil {
		return nil
	}
	s := n.session
	if known := s.routes.Load(); known != nil && !slices.Contains(s.seeds, n.Addr) {
		return Hint(err, known.namedBy+" names "+n.Addr+" as a node")
	}
	if group := s.link.sentinels; group != nil && s != group.session {
		return group.hintWhoNamed(err)
	}
	return err
}

// connected reports whether the shared connection is alive, and not quiet.
func (n *Node) connected() bool { return n.shared.Load().answering() }

// serving reports whether the node is connected to a peer that has sent no key elsewhere.
func (n *Node) serving() bool {
	conn := n.shared.Load()
	return conn.answering() && !conn.redirected.Load()
}

// eachConn yields the node's connections, whoever is using them.
func (n *Node) eachConn(yield func(*Conn) bool) {
	n.enrolled.Range(func(conn, _ any) bool { return yield(conn.(*Conn)) })
}

// drop closes a connection that has failed, and the idle ones too, which are unlikely to be better.
func (n *Node) drop(conn *Conn) {
	conn.Close()
	if reserve := n.reserve.Load(); reserve != nil && reserve.renewals.Load() == 0 {
		reserve.Close()
	}
	for {
		select {
		case idle := <-n.idle:
			idle.Close()
		default:
			return
		}
	}
}
