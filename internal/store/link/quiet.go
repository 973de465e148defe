package link

import (
	"context"
	"math/rand/v2"
	"time"
)

// Slow is not dead.
//
// A connection is quiet when the server has owed it a reply for too long. Silence does not say
// whether the connection has died, or the server or this process is slow. A new connection mends the
// first. In the second it takes longer than the reply would, and the reply is what keeps a hold. So a
// quiet connection that may carry a renewal is closed only once the server has answered on another.
// The new connection that may take the shared one's place is its successor.
//
// A lent client's connections are never quiet: its own timeouts close them.

// supervise runs for as long as conn lives. It acts on each quiet spell, and in the end closes conn's client.
func (n *Node) supervise(conn *Conn) {
	defer conn.DedicatedClient.Close()
	if conn.socket == nil {
		<-conn.ctx.Done()
		return
	}
	limits := func() (owing, silent time.Duration) { return n.quietLimits(conn) }
	for {
		spell := conn.socket.awaitQuiet(limits)
		if spell == nil {
			break
		}
		n.actOnQuiet(conn, spell)
		<-spell.ctx.Done()
	}
	if conn.quietSpell() != nil || n.servesWait(conn) {
		_ = conn.socket.Close() // rueidis would wait a second for a last reply, and so would the calls on it
	}
}

// actOnQuiet deals with a connection that has just gone quiet, by what it is used for.
func (n *Node) actOnQuiet(conn *Conn, spell *quietSpell) {
	switch {
	case conn == n.shared.Load():
		n.leaveIfSuperseded()
		n.session.link.redialing.start()
	case conn.subscribes.Load():
		conn.sever()
	default: // it is idle or in use for WAIT, and so may carry a renewal
		if answered := n.pingSharedDuring(spell); answered {
			conn.sever()
		}
	}
}

// tolerance returns how long a question of the link's own waits for the node.
func (n *Node) tolerance() time.Duration {
	return n.dialPolicy.tolerance(time.Now(), n.session.link.Timeout)
}

// quietLimits says for how long conn must have owed a reply, and been silent, to count as quiet. The
// shared connection must have missed a ping too, so that a call that has only just timed out keeps
// its connection, and the release that undoes it stays behind it.
func (n *Node) quietLimits(conn *Conn) (owing, silent time.Duration) {
	opt := &conn.socket.owner.opt
	owing = n.dialPolicy.tolerance(time.Now(), opt.ConnWriteTimeout)
	if conn == n.shared.Load() {
		silent = owing + opt.Dialer.KeepAlive
	}
	return owing, silent
}

// pingSharedDuring reports whether the server answers on the shared connection while another
// connection's quiet spell goes on. It keeps trying until one or the other has happened.
func (n *Node) pingSharedDuring(spell *quietSpell) (answered bool) {
	for spell.ctx.Err() == nil {
		asked := time.Now()
		shared, err := n.awaitShared(spell.ctx)
		if err == nil {
			asked = time.Now()
			err = shared.Do(spell.ctx, shared.B().Ping().Build()).NonRedisError()
		}
		if err == nil {
			// A busy process reads its sockets in any order, so the quiet one gets as long again as the ping took.
			return Sleep(spell.ctx, time.Since(asked))
		}
		Sleep(spell.ctx, dialPause-time.Since(asked))
	}
	return false
}

// awaitShared returns the shared connection once there is one that is not quiet.
func (n *Node) awaitShared(ctx context.Context) (*Conn, error) {
	conn := n.shared.Load()
	if conn.answering() {
		return conn, nil
	}
	if spell := conn.quietSpell(); spell != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(spell.ctx, func() {
			if conn.alive() { // it has answered, so there is no need to wait for its successor
				cancel()
			}
		})
		defer stop()
	}
	err := n.replacing.do(ctx)
	latest := n.shared.Load()
	if err == nil || latest.answering() {
		return latest, nil
	}
	return nil, n.hintWhoNamed(err)
}

// replace dials a successor for the shared connection, which is missing, has ended or is quiet. If
// the old one answers first it stays, unless the successor has reached another incarnation, in which
// case enroll has severed it. Only n.replacing calls this.
func (n *Node) replace() error {
	if n.connected() {
		return nil
	}
	old := n.shared.Load()
	spell := old.quietSpell()
	successor, err := n.dial()
	if err != nil {
		return err
	}
	oldHasAnswered := old.alive() && (spell == nil || spell.ctx.Err() != nil)
	if oldHasAnswered {
		successor.Close()
		return nil
	}

	if old != nil {
		old.sever() // before the successor is used, or a release could overtake its acquire
		if successor.Peer().RunID == "" {
			n.severWaitConns(successor)
		}
	}
	n.dialPolicy.connected(time.Now(), successor.took, rand.Float64())
	n.shared.Store(successor)
	inCurrentSession := n.session == n.session.link.session.Load()
	if inCurrentSession && n.used.Load() {
		n.recordConnection(n.primaryRecord(), successor)
	}
	return nil
}
