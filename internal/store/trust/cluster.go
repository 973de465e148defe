package trust

import (
	"slices"
	"time"
)

// A Cluster is what a process believes of the Cluster that it was given.
//
// A new process knows no node ids, so [Lead] picks its first layout by the URL. From then on it
// believes only layouts that share an id with the one before; [Layout.SameCluster] says why.
// If all of those nodes are gone, [Cluster.Miss] says when to go by the URL again.
type Cluster struct {
	// urlSize is how many addresses the URL has. It never changes.
	urlSize int
	// routes are those of the latest layout that was believed. They are never nil.
	routes *Routes
	// missingSince is when the looks at the layout began to find no node of ours. It is zero if
	// the latest look found one.
	missingSince time.Time
}

// NewCluster takes the number of addresses in the URL, and the layout of a node that the URL
// leads to. That layout must not be empty.
func NewCluster(urlSize int, first Layout) *Cluster {
	return &Cluster{urlSize: urlSize, routes: newRoutes(first)}
}

// Routes returns where to send.
func (c *Cluster) Routes() *Routes { return c.routes }

// Hear believes a node's layout, or reports false if that is another Cluster's. It returns
// the addresses of the primaries that have taken over from another, and so may lack its last writes.
//
// A node may go by several names, such as its host name and its IP address. A primary keeps the
// one at which it is connected. So connected must report false for an address that has
// answered MOVED since the last layout: another of our nodes may have been given it.
func (c *Cluster) Hear(found Layout, connected func(addr string) bool) (successors []string, ours bool) {
	old := c.routes.Layout
	if !old.SameCluster(found) {
		return nil, false
	}
	layout := keepAddresses(found, old, connected)
	c.routes = newRoutes(layout)
	c.missingSince = time.Time{}
	return layout.successors(old), true
}

// Miss notes that no node of ours has answered a look at the layout. strangers is the number of
// the URL's addresses at which another Cluster answered instead. Miss reports whether the process
// should move to that Cluster.
//
// It should at once if the whole URL leads there. Every process that starts now goes there, so
// that is the deployment which the user has named, as after a Cluster has been built anew. If only
// most of the URL leads there, addresses may just have been reused, so ours must also have stayed
// away for a while.
func (c *Cluster) Miss(now time.Time, strangers int) (replaced bool) {
	if c.missingSince.IsZero() {
		c.missingSince = now
	}
	if strangers == c.urlSize {
		return true
	}
	stayedAway := now.Sub(c.missingSince) >= absence
	return stayedAway && speaksForURL(strangers, c.urlSize)
}

// Lead picks the first layout of a new process, from those that the URL's addresses have given.
// The first to answer may be a stranger at a reused address, and the process would stay with it
// for good. So each layout is a vote for its Cluster.
//
// Lead returns the index of a layout of the Cluster that has the most votes, and by how many
// votes that leads the next. A lead of 0 is a tie, and no choice.
func Lead(found []Layout) (index, lead int) {
	votes := make([]int, len(found)) // by the index of each Cluster's first layout
	for i, layout := range found {
		first := slices.IndexFunc(found[:i+1], layout.SameCluster)
		votes[first]++
	}
	most := slices.Max(votes)
	index = slices.Index(votes, most)
	votes[index] = 0
	runnerUp := slices.Max(votes)
	return index, most - runnerUp
}

// keepAddresses returns found, but with each primary at its old address if it is connected there.
//
// An address that found has itself is not kept, since found says best who is there. Nor is that of
// a replica: it is sent no script, so no MOVED would ever show that the address is another node's.
func keepAddresses(found, old Layout, connected func(addr string) bool) Layout {
	announced := map[string]bool{}
	for _, slots := range found {
		for _, node := range slots.Nodes {
			announced[node.Addr] = true
		}
	}
	kept := map[string]string{} // addresses, by node id
	for _, slots := range old {
		primary := slots.primary()
		if primary.ID != "" && !announced[primary.Addr] && connected(primary.Addr) {
			kept[primary.ID] = primary.Addr
		}
	}
	layout := slices.Clone(found)
	for i, slots := range layout {
		if addr, ok := kept[slots.primary().ID]; ok {
			layout[i].Nodes = slices.Clone(slots.Nodes)
			layout[i].Nodes[0].Addr = addr
		}
	}
	return layout
}

// successors returns the addresses of l's primaries that have taken over from one of old's.
//
// It has to tell a failover, which may lose locks, from a slot that has moved, which takes its
// keys along. After a move, the node that has the slot was a primary before, or the node that had
// it still is one. A primary at a new address counts as another node, since it has restarted.
func (l Layout) successors(old Layout) (addrs []string) {
	wasPrimary := old.primaries()
	isPrimary := l.primaries()
	for _, slots := range l {
		primary := slots.primary()
		if wasPrimary[primary] || slices.Contains(addrs, primary.Addr) {
			continue
		}
		tookOver := slices.ContainsFunc(old, func(before Range) bool {
			return before.overlaps(slots) && !isPrimary[before.primary()]
		})
		if tookOver {
			addrs = append(addrs, primary.Addr)
		}
	}
	return addrs
}

// primaries returns the set of nodes that serve a slot.
func (l Layout) primaries() map[Node]bool {
	primaries := map[Node]bool{}
	for _, slots := range l {
		primaries[slots.primary()] = true
	}
	return primaries
}
