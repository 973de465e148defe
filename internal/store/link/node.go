package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// maxWaits bounds the connections to one primary that are in use for WAIT, which
// blocks the connection that it is sent on.
const maxWaits = 8

// A Conn is one connection, which is never redialled: so all of its replies come from
// one peer. It ends when it breaks, with its session, or when its node leaves a Cluster.
//
// It is never given back to rueidis, which would then unsubscribe on it. If the
// server refuses an unsubscribe, rueidis panics on a goroutine of its own.
type Conn struct {
	rueidis.DedicatedClient
	ctx    context.Context
	cancel context.CancelCauseFunc

	addr       string
	dialledAt  time.Time
	primaryAt  atomic.Int64 // how long after dialledAt the peer last said that it is a primary
	redirected atomic.Bool  // the peer has said MOVED, so it may not be the node that this address had
	resp2      bool         // rueidis was told not to ask for RESP3
	mode, role string       // as HELLO gave them
	peer       atomic.Pointer[store.Peer]
	policyDue  atomic.Int64 // in Unix nanoseconds; 0 if the peer will not tell its policy
}

// Peer says what is at the other end.
func (c *Conn) Peer() *store.Peer { return c.peer.Load() }

// Close does not wait.
func (c *Conn) Close() { c.cancel(nil) }

func (c *Conn) alive() bool { return c != nil && c.ctx.Err() == nil }

// A Node is one address, and a session's connections to it.
type Node struct {
	Addr    string
	session *session
	ctx     context.Context // its connections end with it
	cancel  context.CancelFunc

	// Calls share one connection, so that a release stays behind the timed-out
	// acquire that it undoes.
	shared    atomic.Pointer[Conn]
	replacing pacer

	dialling pacer         // every dial of Addr is a run of this
	idle     chan *Conn    // just dialled, or kept for the next WAIT
	waits    chan struct{} // has a token for each connection in use for WAIT

	open sync.Map // has each *Conn that has been accepted as a key, until it ends
}

func newNode(s *session, addr string) *Node {
	// A dial begins only while none is idle, so it finds room beside all that WAITs give back.
	n := &Node{Addr: addr, session: s, idle: make(chan *Conn, maxWaits+1), waits: make(chan struct{}, maxWaits)}
	n.ctx, n.cancel = context.WithCancel(s.ctx)
	n.replacing = pacer{link: s.link, work: n.replace, met: n.connected, pause: dialPause}
	n.dialling = pacer{link: s.link, work: n.stock, pause: dialPause, eager: true}
	return n
}

// Traits are those of the node's session.
func (n *Node) Traits() Traits { return n.session.Traits }

// Conn returns the connection that calls share. Do not close it.
func (n *Node) Conn(ctx context.Context) (*Conn, error) {
	if conn := n.shared.Load(); conn.alive() {
		return conn, nil
	}
	err := n.replacing.do(ctx)
	return n.shared.Load(), n.blame(err)
}

// blame adds to a failure to connect who named the address, unless the user did.
func (n *Node) blame(err error) error {
	s := n.session
	switch known := s.routes.Load(); {
	case err == nil:
	case known != nil && !slices.Contains(s.seeds, n.Addr):
		return Hint(err, known.namedBy+" names "+n.Addr+" as a node")
	case s.link.sentinels != nil && s != s.link.sentinels.session:
		return s.link.sentinels.blame(err)
	}
	return err
}

func (n *Node) connected() bool { return n.shared.Load().alive() }

// serving reports whether the node is connected to a peer that has sent no key elsewhere.
func (n *Node) serving() bool {
	conn := n.shared.Load()
	return conn.alive() && !conn.redirected.Load()
}

func (n *Node) replace() error {
	if n.connected() {
		return nil
	}
	conn, err := n.Dial(n.session.link.ctx)
	if err != nil {
		return err
	}
	n.shared.Store(conn)
	if n.session == n.session.link.session.Load() {
		n.reach(n.memory(), conn)
	}
	return nil
}

// Dial returns a connection for the caller alone.
func (n *Node) Dial(ctx context.Context) (*Conn, error) {
	for {
		select {
		case conn := <-n.idle:
			if conn.alive() {
				return conn, nil
			}
		default:
			if err := n.dialling.do(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// stock dials a connection, unless one is idle.
func (n *Node) stock() error {
	if len(n.idle) > 0 {
		return nil
	}
	s, conn := n.session, &Conn{addr: n.Addr}
	conn.ctx, conn.cancel = context.WithCancelCause(n.ctx)
	err := s.dial(conn, n.Addr)
	if err == nil {
		err = n.identify(conn) // first, since a client that has been closed no longer tells why its dial failed
		// This runs on one of the link's goroutines, so it is not too late to add another.
		s.link.running.Go(func() { <-conn.ctx.Done(); conn.DedicatedClient.Close() })
	}
	if err == nil {
		err = n.accept(conn)
	}
	if err == nil && conn.alive() {
		n.idle <- conn
		return nil
	}
	conn.Close()
	s.link.RefreshLayout()
	switch cause := context.Cause(conn.ctx); {
	case n.ctx.Err() != nil:
		return errDeposed
	case s.link.fallBackToRESP2(conn, err):
		return n.stock()
	case !errors.Is(cause, context.Canceled):
		return cause // the server's own words, where rueidis saw only that it hung up
	}
	return cmp.Or(err, io.EOF)
}

// accept returns why the peer of a new connection may not be used, or nil.
func (n *Node) accept(conn *Conn) error {
	conn.dialledAt = time.Now()
	if conn.knowsRole() && isReplica(conn.role) && n.session.routes.Load() == nil {
		if !n.connected() { // or else the address leads to several servers, and calls still have the primary
			n.leaveReplica()
		}
		return errReplica
	}
	if err := n.prove(conn); err != nil {
		return err
	}
	// If the address has moved on, nothing may be locked or listened for where it used to lead.
	n.closeIf(func(older *Conn) bool { return otherRuns(older, conn) })
	n.open.Store(conn, nil)
	context.AfterFunc(conn.ctx, func() { n.open.Delete(conn) })
	return nil
}

// closeIf closes some of the node's connections, whoever is using them.
func (n *Node) closeIf(unfit func(*Conn) bool) {
	for key := range n.open.Range {
		if conn := key.(*Conn); unfit(conn) {
			conn.Close()
		}
	}
}

// otherRuns reports whether two connections are known to lead to different servers, or to different runs of one.
func otherRuns(a, b *Conn) bool {
	return a.Peer().Run != b.Peer().Run && a.Peer().Run != "" && b.Peer().Run != ""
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

// take returns a connection for calls that a WAIT is to follow, to the same server as
// shared. It is theirs alone until giveBack.
func (n *Node) take(ctx context.Context, shared *Conn) (*Conn, error) {
	select {
	case n.waits <- struct{}{}:
	case <-ctx.Done():
		return nil, unsent(ctx.Err())
	}
	conn, err := n.Dial(ctx)
	if err == nil && !shared.alive() {
		n.drop(conn)
		err = unsent(errDeposed)
	}
	if err != nil {
		<-n.waits
		return nil, n.blame(err)
	}
	return conn, nil
}

// giveBack keeps conn for the next WAIT, if it is alive.
func (n *Node) giveBack(conn *Conn) {
	if conn.alive() {
		n.idle <- conn
	}
	<-n.waits
}
