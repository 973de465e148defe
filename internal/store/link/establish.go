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

var errOutdated = errors.New("the address has come to lead to another server since the dial began")

// dial makes each of the node's connections, and tells the policy what came of that.
func (n *Node) dial() (*Conn, error) {
	l := n.session.link
	conn := &Conn{addr: n.Addr, dialPolicy: n.dialPolicy, beganAt: time.Now()}
	conn.ctx, conn.cancel = context.WithCancelCause(n.ctx)
	if last := n.shared.Load(); last != nil && last.quietSpell() == nil {
		conn.ip = last.ip
	}
	err := n.establish(conn)
	if err == nil && conn.alive() {
		n.dialPolicy.succeeded()
		l.clearWarning(n.Addr)
		return conn, nil
	}
	conn.Close()
	l.RefreshLayout()
	switch cause := context.Cause(conn.ctx); {
	case n.ctx.Err() != nil:
		return nil, errNodeGone
	case l.fallBackToRESP2(conn, err):
		return n.dial()
	case !errors.Is(cause, context.Canceled):
		err = cause // the server's own words, where rueidis saw only that it hung up
	}
	err = Classify(cmp.Or(err, io.EOF))
	n.dialPolicy.failed(time.Now(), err, rand.Float64())
	l.warnIfLasting(n.Addr, err)
	return nil, err
}

// establish connects conn, and returns nil if its peer may be used.
func (n *Node) establish(conn *Conn) error {
	if err := n.session.dial(conn, n.dialPolicy.dialLimit()); err != nil {
		return err
	}
	conn.took = time.Since(conn.beganAt)
	// A quick greeting promises little: the handshakes of a whole fleet may be just behind it.
	ctx, cancel := context.WithTimeout(n.ctx, n.dialPolicy.stepLimit(max(conn.took, n.dialPolicy.timeout)))
	defer cancel()
	err := n.identify(ctx, conn) // first, since a client that has been closed no longer tells why its dial failed
	if err == nil {
		err = n.accept(ctx, conn)
	}
	// This runs on one of the link's goroutines, so it is not too late to add another.
	n.session.link.running.Go(func() { n.supervise(conn) })
	return err
}

// warnIfLasting logs an error that will last, unless it has logged one whose server has not relented since.
func (l *Link) warnIfLasting(addr string, err error) {
	if errs.Lasting(err) && l.ctx.Err() == nil && l.warnedAddr.CompareAndSwap(nil, &addr) {
		l.Logger.Warn("actorlock: cannot connect, for a reason that will not pass by itself", "server", addr, "error", err)
	}
}

// clearWarning notes that addr no longer refuses, or is no longer dialled.
func (l *Link) clearWarning(addr string) {
	if warnedAddr := l.warnedAddr.Load(); warnedAddr != nil && *warnedAddr == addr {
		l.warnedAddr.CompareAndSwap(warnedAddr, nil)
	}
}

// accept returns why the peer of a new connection may not be used, or nil.
func (n *Node) accept(ctx context.Context, conn *Conn) error {
	conn.dialedAt = time.Now()
	if conn.knowsRole() && isReplica(conn.role) && n.session.routes.Load() == nil {
		if !n.connected() { // or else the address leads to several servers, and calls still have the primary
			n.leaveReplica()
		}
		return errReplica
	}
	if err := n.proveMembership(ctx, conn); err != nil {
		return err
	}
	return n.enroll(conn)
}

// enroll adds conn to the node's connections, which all lead to one run of one server. If the
// address has moved on, nothing may be locked or listened for where it used to lead.
func (n *Node) enroll(conn *Conn) error {
	n.enrolling.Lock()
	defer n.enrolling.Unlock()
	for other := range n.conns {
		if otherIncarnations(other, conn) && other.alive() && other.beganAt.After(conn.beganAt) {
			return errOutdated
		}
	}
	for other := range n.conns {
		if otherIncarnations(other, conn) {
			other.sever()
		}
	}
	n.open.Store(conn, nil)
	context.AfterFunc(conn.ctx, func() { n.open.Delete(conn) })
	return nil
}

// otherIncarnations reports whether two connections are known to lead to different servers, or to different runs of one.
func otherIncarnations(a, b *Conn) bool {
	return a.Peer().RunID != b.Peer().RunID && a.Peer().RunID != "" && b.Peer().RunID != ""
}
