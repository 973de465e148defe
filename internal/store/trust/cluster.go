package trust

import (
	"slices"
	"time"
)

// A Cluster is what a process believes of the Cluster that it was given.
type Cluster struct {
	urlSize   int // how many addresses the URL has
	routes    *Routes
	missingAt time.Time // since when no node of ours has answered; zero if the latest look found one
}

// NewCluster takes the layout of a node that the URL leads to. It must not be empty.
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
	old := c.routes
	if !old.Layout.SameCluster(found) {
		return nil, false
	}
	c.routes = newRoutes(keepAddresses(found, old.Layout, connected))
	c.missingAt = time.Time{}
	return c.routes.successors(old), true
}

// Miss is told that no node of ours answered, and at how many of the URL's addresses another
// Cluster did. It reports whether that one is now the deployment: at once if the whole URL
// leads there, and if most of it does, only when ours has stayed away.
func (c *Cluster) Miss(now time.Time, strangers int) (replaced bool) {
	if c.missingAt.IsZero() {
		c.missingAt = now
	}
	return strangers == c.urlSize || (speaksForURL(strangers, c.urlSize) && now.Sub(c.missingAt) >= absence)
}

// Lead takes the layouts that the URL's addresses have given a new process. It returns one of
// the Cluster that gave the most, and by how many that leads the next. A lead of 0 is no choice.
func Lead(found []Layout) (index, lead int) {
	votes := make([]int, len(found))
	for i, layout := range found {
		votes[slices.IndexFunc(found[:i+1], func(earlier Layout) bool { return earlier.SameCluster(layout) })]++
	}
	index = slices.Index(votes, slices.Max(votes))
	most := votes[index]
	votes[index] = 0
	return index, most - slices.Max(votes)
}

// keepAddresses returns found, but with each primary at its old address if it is connected
// there, unless found has that address itself and so says best who is there. A replica keeps
// none: it is sent no script, so no MOVED would ever show the address to be another's.
func keepAddresses(found, old Layout, connected func(addr string) bool) Layout {
	announced := map[string]bool{}
	for _, slots := range found {
		for _, node := range slots.Nodes {
			announced[node.Addr] = true
		}
	}
	kept := map[string]string{} // by id
	for _, slots := range old {
		primary := slots.Nodes[0]
		if primary.ID != "" && !announced[primary.Addr] && connected(primary.Addr) {
			kept[primary.ID] = primary.Addr
		}
	}
	layout := slices.Clone(found)
	for i := range layout {
		if addr, ok := kept[layout[i].Nodes[0].ID]; ok {
			layout[i].Nodes = slices.Clone(layout[i].Nodes)
			layout[i].Nodes[0].Addr = addr
		}
	}
	return layout
}

// successors tells a failover from a slot that has moved, which takes its keys along. After
// a move, the node that has the slot was a primary before, or the one that had it still is.
// A primary at a new address counts as another, since it has restarted.
func (r *Routes) successors(old *Routes) (addrs []string) {
	before := old.Layout.primaries()
	now := r.Layout.primaries()
	for _, slots := range r.Layout {
		primary := slots.Nodes[0]
		if before[primary] || slices.Contains(addrs, primary.Addr) {
			continue
		}
		leftThem := func(had Range) bool { return had.First <= slots.Last && slots.First <= had.Last && !now[had.Nodes[0]] }
		if slices.ContainsFunc(old.Layout, leftThem) {
			addrs = append(addrs, primary.Addr)
		}
	}
	return addrs
}

func (l Layout) primaries() map[Node]bool {
	primaries := map[Node]bool{}
	for _, slots := range l {
		primaries[slots.Nodes[0]] = true
	}
	return primaries
}
