package link

import (
	"context"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

var (
	// errNoSlots comes from a node that has been removed from its Cluster, or has yet to join one.
	errNoSlots = &errs.Fault{Err: errors.New("the Cluster node knows of no slots"), Unsent: true}
	// errOtherCluster is no lasting fault, since the address may soon drop out of the layout.
	errOtherCluster = &errs.Fault{Err: errors.New("the server is a node of another Cluster"), Unsent: true}
	// errNoNode is likewise what a server without CLUSTER SLOTS is, at the address of a node.
	errNoNode = &errs.Fault{Err: errors.New("the server is no node of a Cluster"), Unsent: true}
)

// A layoutReport is a layout, with the node that gave it.
type layoutReport struct {
	layout trust.Layout
	from   *Node
}

// proveMembership has the peer of a new connection show that it belongs to the session's Cluster.
func (n *Node) proveMembership(ctx context.Context, conn *Conn) error {
	if n.session.routes.Load() == nil {
		return nil
	}
	_, err := n.askLayoutOn(ctx, conn)
	if err != nil && errs.Lasting(err) && !denied(err) {
		return errNoNode
	}
	return err
}

// askLayout asks on the shared connection.
func (n *Node) askLayout(ctx context.Context) (layoutReport, error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return layoutReport{}, err
	}
	layout, err := n.askLayoutOn(ctx, conn)
	if n.session.routes.Load() != nil && (errors.Is(err, errOtherCluster) || errors.Is(err, errNoSlots)) {
		n.drop(conn) // it has left our Cluster since it proved itself
	}
	return layoutReport{layout, n}, err
}

// askLayoutOn fails unless the peer of conn belongs to the session's Cluster, if it has one yet.
func (n *Node) askLayoutOn(ctx context.Context, conn *Conn) (trust.Layout, error) {
	rows, err := conn.Do(ctx, conn.B().ClusterSlots().Build()).ToArray()
	found, known := n.readLayout(rows), n.session.routes.Load()
	switch {
	case err != nil:
		return nil, Classify(err)
	case len(found) == 0:
		return nil, errNoSlots
	case known != nil && !known.Layout.SameCluster(found):
		return nil, errOtherCluster
	}
	return found, nil
}
