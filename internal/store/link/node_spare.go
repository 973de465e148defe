package link

import (
	"context"
	"time"
)

// maxWaits bounds the connections to one primary that are in use for WAIT, which
// blocks the connection that it is sent on.
const maxWaits = 8

// Dial returns a connection for the caller's subscriptions, which is closed if it goes
// quiet. The connection that renews comes first.
func (n *Node) Dial(ctx context.Context) (*Conn, error) {
	if _, err := n.awaitShared(ctx); err != nil {
		return nil, err
	}
	if !Sleep(ctx, n.dialPolicy.pauseForOthers(time.Now())) {
		return nil, unsent(ctx.Err())
	}
	conn, err := n.spare(ctx, n.dialingSpare.do)
	if err == nil {
		conn.listens.Store(true)
	}
	return conn, err
}

// spare returns an idle connection, and calls restock until there is one.
func (n *Node) spare(ctx context.Context, restock func(context.Context) error) (*Conn, error) {
	for {
		select {
		case conn := <-n.idle:
			if conn.alive() {
				return conn, nil
			}
		default:
			if err := restock(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// dialSpare dials a connection, unless one is idle.
func (n *Node) dialSpare() error {
	if len(n.idle) > 0 {
		return nil
	}
	conn, err := n.dial()
	if err == nil {
		n.idle <- conn
	}
	return err
}

// borrowForWait returns a connection for calls that a WAIT is to follow, to the same server as
// shared. It is theirs alone until giveBack.
func (n *Node) borrowForWait(ctx context.Context, shared *Conn) (*Conn, error) {
	select {
	case n.waits <- struct{}{}:
	case <-ctx.Done():
		return nil, unsent(ctx.Err())
	}
	conn, err := n.spare(ctx, n.dialingSpare.doForCall)
	if err == nil && !shared.alive() {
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
