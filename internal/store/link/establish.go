package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// errOutdated is the error of a slow dial that has reached an earlier incarnation than a later dial has.
var errOutdated = errors.New("the address has come to lead to another server since the dial began")

// dial makes a connection that may be used, and tells the dial policy what came of that. Each of
// the node's connections is made here.
func (n *Node) dial() (*Conn, error) {
	l := n.session.link
	conn := n.newConn()
	err := n.establish(conn)
	if err == nil && conn.alive() {
		n.dialPolicy.succeeded()
		l.clearWarning(n.Addr)
		return conn, nil
	}

	conn.Close()
	l.RefreshLayout()
	if n.ctx.Err() != nil {
		return nil, errNodeGone
	}
	if l.needsRESP2(conn, err) {
		l.onlyRESP2.Store(true)
		return n.dial()
	}
	err = Classify(whyDialFailed(conn.ctx, err))
	n.dialPolicy.failed(time.Now(), err, rand.Float64())
	l.warnIfLasting(n.Addr, err)
	return nil, err
}

// newConn returns a connection that has yet to be dialed. It expects an answer at the IP address of
// the shared connection, unless that has gone quiet.
func (n *Node) newConn() *Conn {
	conn := &Conn{addr: n.Addr, dialPolicy: n.dialPolicy, beganAt: time.Now()}
	conn.ctx, conn.cancel = context.WithCancelCause(n.ctx)
	if last := n.shared.Load(); last != nil && last.quietSpell() == nil {
		conn.ip = last.ip
	}
	return conn
}

// whyDialFailed returns the best reason for the failure of a connection or a candidate, whose ctx
// has ended. err is what rueidis said, and may be nil. The result never is.
func whyDialFailed(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause // the server's own words, where rueidis saw only that it hung up
	}
	return cmp.Or(err, io.EOF)
}

// establish connects conn, asks its peer what it is, and returns nil if that peer may be used.
func (n *Node) establish(conn *Conn) error {
	if err := n.session.dial(conn, n.dialPolicy.dialLimit()); err != nil {
		return err
	}
	conn.took = time.Since(conn.beganAt)

	// A quick greeting promises little, since the handshakes of a whole fleet may be just behind it.
	// So the questions get as long as if it had taken a whole timeout.
	greeting := max(conn.took, n.dialPolicy.timeout)
	ctx, cancel := context.WithTimeout(n.ctx, n.dialPolicy.stepLimit(greeting))
	defer cancel()
	err := n.identify(ctx, conn)
	if err == nil {
		err = n.accept(ctx, conn)
	}

	// supervise starts only now, since it closes the client, which then no longer tells why its dial
	// failed. It must start even if the link is closing. That is safe, since this is one of the link's
	// goroutines, so Close is still waiting.
	n.session.link.running.Go(func() { n.supervise(conn) })
	return err
}

// accept enrolls a new connection, or returns why its peer may not be used. Outside a Cluster the
// peer must not be a replica. In a Cluster it must be one of our nodes.
func (n *Node) accept(ctx context.Context, conn *Conn) error {
	conn.dialedAt = time.Now()
	inCluster := n.session.routes.Load() != nil
	if !inCluster && conn.knowsRole() && isReplica(conn.role) {
		// If the node is connected, its address leads to several servers, and calls still have the primary.
		if !n.connected() {
			n.leaveReplica()
		}
		return errReplica
	}
	if err := n.proveMembership(ctx, conn); err != nil {
		return err
	}
	return n.enroll(conn)
}

// enroll adds conn to the node's connections, which all lead to one incarnation of one server. If
// they disagree, the dial that began later wins, and the others are severed: once the address has
// moved on, nothing may be locked or listened for where it used to lead.
func (n *Node) enroll(conn *Conn) error {
	n.enrolling.Lock()
	defer n.enrolling.Unlock()
	for other := range n.eachConn {
		if otherIncarnations(other, conn) && other.alive() && other.beganAt.After(conn.beganAt) {
			return errOutdated
		}
	}
	for other := range n.eachConn {
		if otherIncarnations(other, conn) {
			other.sever()
		}
	}
	n.enrolled.Store(conn, nil)
	context.AfterFunc(conn.ctx, func() { n.enrolled.Delete(conn) })
	return nil
}

// otherIncarnations reports whether two connections are known to lead to different servers, or to
// different incarnations of one.
func otherIncarnations(a, b *Conn) bool {
	idA := a.Peer().RunID
	idB := b.Peer().RunID
	return idA != "" && idB != "" && idA != idB
}

// warnIfLasting logs a dial error that will last. It logs no other until clearWarning is called for that address.
func (l *Link) warnIfLasting(addr string, err error) {
	if !errs.Lasting(err) || l.ctx.Err() != nil {
		return
	}
	if isFirst := l.warnedAddr.CompareAndSwap(nil, &addr); isFirst {
		l.Logger.Warn("actorlock: cannot connect, for a reason that will not pass by itself",
			"server", addr, "error", err)
	}
}

// clearWarning notes that a dial of addr has succeeded, or that addr is no longer dialed.
func (l *Link) clearWarning(addr string) {
	if warned := l.warnedAddr.Load(); warned != nil && *warned == addr {
		l.warnedAddr.CompareAndSwap(warned, nil)
	}
}
