package link

import (
	"context"
	"time"
)

// A spare connection is any but a node's shared one. It has one user at a time, who needs it for
// subscriptions or for WAIT.

// maxWaits bounds the connections to one primary that are in use for WAIT, which
// blocks the connection that it is sent on.
const maxWaits = 8

// Dial returns a connection for the caller's subscriptions, which is closed if it goes quiet.
// It first waits for the shared connection, which carries the renewals and so matters more.
func (n *Node) Dial(ctx context.Context) (*Conn, error) {
	if _, err := n.awaitShared(ctx); err != nil {
		return nil, err
	}
	if !Sleep(ctx, n.dialPolicy.pauseForOthers(time.Now())) {
		return nil, unsent(ctx.Err())
	}
	conn, err := n.spare(ctx, n.dialingSpare.do)
	if err != nil {
		return nil, err
	}
	conn.subscribes.Store(true)
	return conn, nil
}

// spare takes an idle connection that is alive, and calls awaitDial until there is one.
func (n *Node) spare(ctx context.Context, awaitDial func(context.Context) error) (*Conn, error) {
	for {
		select {
		case conn := <-n.idle:
			if conn.alive() {
				return conn, nil
			}
		default:
			if err := awaitDial(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// dialSpare adds a new connection to the idle ones, unless there is one already.
func (n *Node) dialSpare() error {
	if len(n.idle) > 0 {
		return nil
	}
	conn, err := n.dial()
	if err != nil {
		return err
	}
	n.idle <- conn
	return nil
}

// borrowForWait returns a connection for calls that a WAIT is to follow, to the same server as
// shared. It is the caller's alone until returnFromWait.
func (n *Node) borrowForWait(ctx context.Context, shared *Conn) (*Conn, error) {
	select {
	case n.waits <- struct{}{}:
	case <-ctx.Done():
		return nil, unsent(ctx.Err())
	}
	conn, err := n.spare(ctx, n.dialingSpare.doForCall)
	if err == nil && !shared.alive() {
		// The calls were admitted for the peer of shared, and conn may lead to another.
		n.drop(conn)
		err = unsent(errNodeGone)
	}
	if err != nil {
		<-n.waits
		return nil, n.hintWhoNamed(err)
	}
	return conn, nil
}

// returnFromWait keeps conn for the next WAIT, if it is alive.
func (n *Node) returnFromWait(conn *Conn) {
	if conn.alive() {
		n.idle <- conn
	}
	<-n.waits
}
