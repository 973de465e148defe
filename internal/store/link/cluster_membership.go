package link

import (
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// When a Cluster node is trusted, and why.
//
// To answer at an address that our layout names proves nothing. Without more proof:
//
//  1. One of our nodes dies, and its address goes to a node of another Cluster with the same password.
//  2. This process dials that address, and is granted a lock there.
//  3. Another process is granted the same lock by our own Cluster.
//
// So each new connection is asked for CLUSTER SLOTS before it carries a call (Node.accept calls
// proveMembership), and is used only if that layout shares a node id with the one that the session
// has. [trust.Layout.SameCluster] makes the decision. The session's first layout has nothing to be
// compared with. The seeds, which are the addresses in the URL, vote on it: see cluster_seeds.go.
//
// A connection proves itself once. If its node is later reset and joins another Cluster, the
// connection stays open, but our other nodes take the slots over. The next refresh of the layout,
// from whichever node, then sends calls elsewhere, and adoptLayout forgets the node.

// None of these is a lasting fault, since the address may soon drop out of the layout.
var (
	// errNoSlots comes from a node that has been removed from its Cluster, or has yet to join one.
	errNoSlots = &errs.Fault{Err: errors.New("the Cluster node knows of no slots"), Unsent: true}
	// errOtherCluster comes from a node whose layout has no node in common with ours.
	errOtherCluster = &errs.Fault{Err: errors.New("the server is a node of another Cluster"), Unsent: true}
	// errNoNode comes from a server that has no CLUSTER SLOTS, at the address of a node.
	errNoNode = &errs.Fault{Err: errors.New("the server is no node of a Cluster"), Unsent: true}
)

// A layoutReport is one node's answer to CLUSTER SLOTS.
type layoutReport struct {
	// layout says which nodes have which slots. It is empty only if the question failed.
	layout trust.Layout
	// from is the node that was asked. It may be nil if the question failed.
	from *Node
}

// proveMembership has the peer of a new connection show that it belongs to the session's Cluster.
// There is nothing to show outside a Cluster, or before the session has its first layout. Of the
// connections that are made before then, joinCluster keeps only the one that gave that layout.
func (n *Node) proveMembership(ctx context.Context, conn *Conn) error {
	if n.session.routes.Load() == nil {
		return nil
	}
	_, err := n.askLayoutOn(ctx, conn)
	// An error such as "unknown command" would last, and fail every waiter. Here it only shows that
	// the address is a stranger's for now. A denial is passed on, since the user must mend the ACL.
	if err != nil && errs.Lasting(err) && !denied(err) {
		return errNoNode
	}
	return err
}

// askLayoutOn asks the peer of conn for its layout. It fails unless the peer belongs to the
// session's Cluster, if the session has one yet.
func (n *Node) askLayoutOn(ctx context.Context, conn *Conn) (trust.Layout, error) {
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	if err != nil {
		return nil, Classify(err)
	}
	found := n.readLayout(rows)
	if len(found) == 0 {
		return nil, errNoSlots
	}
	if known := n.session.routes.Load(); known != nil && !known.Layout.SameCluster(found) {
		return nil, errOtherCluster
	}
	return found, nil
}

// askLayout is askLayoutOn for the shared connection. It closes that connection if the peer has
// left our Cluster since it proved its membership.
func (n *Node) askLayout(ctx context.Context) (layoutReport, error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return layoutReport{}, err
	}
	layout, err := n.askLayoutOn(ctx, conn)
	isOutside := errors.Is(err, errOtherCluster) || errors.Is(err, errNoSlots)
	if isOutside && n.session.routes.Load() != nil {
		n.drop(conn)
	}
	return layoutReport{layout: layout, from: n}, err
}

// firstLayout returns the layout of the first of addrs to give one that askLayout accepts.
func (s *session) firstLayout(ctx context.Context, addrs []string) (layoutReport, error) {
	return firstAnswer(ctx, s.link, addrs, func(ctx context.Context, addr string) (layoutReport, error) {
		return s.node(addr).askLayout(ctx)
	})
}
