package link

import (
	"context"
	"math/rand/v2"
	"time"
)

// Slow is not dead.
//
// Silence does not say whether the connection has died, or the server or this process is
// slow. A new connection mends the first. In the second it takes longer than the reply would,
// and the reply is what keeps a hold. So a quiet connection that may carry a renewal is closed
// only once the server has answered on another.
//
// A lent client's connections are never quiet: its own timeouts close them.

// supervise sees to each lull of a connection, and in the end closes its client.
func (n *Node) supervise(conn *Conn) {
	defer conn.DedicatedClient.Close()
	if conn.socket == nil {
		<-conn.ctx.Done()
		return
	}
	limits := func() (owing, silent time.Duration) { return n.limits(conn) }
	for quietSpell := conn.socket.awaitQuiet(limits); quietSpell != nil; quietSpell = conn.socket.awaitQuiet(limits) {
		switch {
		case conn == n.shared.Load():
			n.leaveIfSuperseded()
			n.session.link.redialing.start()
		case conn.listens.Load() || n.answersWithout(quietSpell):
			conn.sever()
		}
		<-quietSpell.ctx.Done()
	}
	if conn.quietSpell() != nil {
		_ = conn.socket.Close() // rueidis would wait a second for a last reply
	}
}

// tolerance returns how long a question of the link's own waits for the node.
func (n *Node) tolerance() time.Duration {
	return n.dialPolicy.tolerance(time.Now(), n.session.link.Timeout)
}

// limits says when conn counts as quiet. The shared one must have missed a ping too, so that a
// call that has only just timed out keeps its connection, and the release that undoes it stays behind it.
func (n *Node) limits(conn *Conn) (owing, silent time.Duration) {
	opt := &conn.socket.owner.opt
	owing = n.dialPolicy.tolerance(time.Now(), opt.ConnWriteTimeout)
	if conn == n.shared.Load() {
		silent = owing + opt.Dialer.KeepAlive
	}
	return owing, silent
}

// answersWithout reports whether the server answers on the shared connection while another's lull goes on.
func (n *Node) answersWithout(quietSpell *quietSpell) bool {
	for quietSpell.ctx.Err() == nil {
		asked := time.Now()
		shared, err := n.awaitShared(quietSpell.ctx)
		if err == nil {
			asked = time.Now()
			err = shared.Do(quietSpell.ctx, shared.B().Ping().Build()).NonRedisError()
		}
		if err == nil {
			return Sleep(quietSpell.ctx, time.Since(asked)) // a busy process reads its sockets in any order
		}
		Sleep(quietSpell.ctx, dialPause-time.Since(asked))
	}
	return false
}

// awaitShared returns the shared connection once there is one that is not quiet.
func (n *Node) awaitShared(ctx context.Context) (*Conn, error) {
	conn := n.shared.Load()
	if conn.answering() {
		return conn, nil
	}
	if quietSpell := conn.quietSpell(); quietSpell != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(quietSpell.ctx, func() {
			if conn.alive() { // it has answered, so its successor is not needed
				cancel()
			}
		})
		defer stop()
	}
	err := n.replacing.do(ctx)
	if latest := n.shared.Load(); err == nil || latest.answering() {
		return latest, nil
	}
	return nil, n.hintWhoNamed(err)
}

// replace dials a successor for the shared connection, which has ended or is quiet. If the old
// one answers first it stays, unless the successor has reached another run, and so has ended it.
func (n *Node) replace() error {
	if n.connected() {
		return nil
	}
	old := n.shared.Load()
	quietSpell := old.quietSpell()
	conn, err := n.dial()
	if err != nil {
		return err
	}
	if old.alive() && (quietSpell == nil || quietSpell.ctx.Err() != nil) {
		conn.Close()
		return nil
	}
	if old != nil {
		old.sever() // first, or a release could overtake its acquire
	}
	n.dialPolicy.connected(time.Now(), conn.took, rand.Float64())
	n.shared.Store(conn)
	if n.session == n.session.link.session.Load() && n.used.Load() {
		n.recordConnection(n.primaryRecord(), conn)
	}
	return nil
}
