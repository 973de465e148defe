package link

import (
	"context"
	"time"
)

// A spare connection is any but a node's shared one. It is needed for subscriptions, or for WAIT:
// see node_wait.go.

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
