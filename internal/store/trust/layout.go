package trust

import "cmp"

// A Layout is what one node of a Cluster has replied to CLUSTER SLOTS.
type Layout []Range

// A Range is some slots in a row, and the nodes that have them.
type Range struct {
	First, Last int
	Nodes       []Node // never empty, and the primary is the first
}

// A Node is a member of a Cluster.
type Node struct {
	ID   string // lasts through restarts and changes of address; "" if the server gives none
	Addr string
}

// identity falls back on the address, which is all the proof that some proxies leave.
func (n Node) identity() string { return cmp.Or(n.ID, n.Addr) }

// SameCluster reports whether two layouts have a node in common. An address alone would
// prove nothing: when a pod dies, a node of any other Cluster may be given its address.
//
// The node that gave a layout need not be in it. One that is importing its first slot is in nobody's.
func (l Layout) SameCluster(other Layout) bool {
	known := map[string]bool{}
	for _, r := range l {
		for _, n := range r.Nodes {
			known[n.identity()] = true
		}
	}
	for _, r := range other {
		for _, n := range r.Nodes {
			if known[n.identity()] {
				return true
			}
		}
	}
	return false
}
