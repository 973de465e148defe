package trust

import "cmp"

// A Layout is what one node of a Cluster has replied to CLUSTER SLOTS.
type Layout []Range

// A Range is some slots in a row, and the nodes that have them.
type Range struct {
	// First is the lowest slot of the range. It is as the server gave it, and may be out of bounds.
	First int
	// Last is the highest slot that is still in the range. It too is as the server gave it.
	Last int
	// Nodes are the primary and then its replicas. There is always a primary.
	Nodes []Node
}

// primary returns the node that serves the range.
func (r Range) primary() Node { return r.Nodes[0] }

// overlaps reports whether two ranges have a slot in common.
func (r Range) overlaps(other Range) bool { return r.First <= other.Last && other.First <= r.Last }

// A Node is a member of a Cluster.
type Node struct {
	// ID is the node id, which lasts through restarts and changes of address. It is "" if the
	// server gives none.
	ID string
	// Addr is the host and port to dial. Another node may have it later.
	Addr string
}

// identity returns the node's id. Some proxies give none, and then the address has to do.
func (n Node) identity() string { return cmp.Or(n.ID, n.Addr) }

// SameCluster reports whether two layouts have a node in common. Nodes are compared by id, or by
// address only if the server gives no ids.
//
// This is where a Cluster node is trusted. Package link asks each new connection for its layout,
// and sends no script on it unless that passes this test against the layout in use. [Cluster.Hear]
// puts the same test to each layout before it routes by it.
//
// To answer at a known address, with the right password, proves nothing. If that were enough:
//
//  1. A node of our Cluster dies, and its address goes to a node of another Cluster.
//  2. Process A dials the address again, and takes the layout that it finds there.
//  3. A now locks in the other Cluster, while process B still locks in ours.
//  4. Both are granted the same name, and neither sees an error.
//
// One id in common is enough, even a replica's. Nodes come and go, but no other Cluster has their ids.
//
// The test is not whether we know the id of the node that answered. A new node has no slots while it
// imports its first, so no layout lists it, and yet locks are already moving there.
func (l Layout) SameCluster(other Layout) bool {
	known := map[string]bool{}
	for _, slots := range l {
		for _, node := range slots.Nodes {
			known[node.identity()] = true
		}
	}
	for _, slots := range other {
		for _, node := range slots.Nodes {
			if known[node.identity()] {
				return true
			}
		}
	}
	return false
}
