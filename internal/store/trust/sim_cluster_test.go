package trust_test

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// gossipPeriod is how often a node catches up with those that it can reach.
const gossipPeriod = 500 * time.Millisecond

// A cluster is a model of one, with a shard for each name. Beside it stands another with the same password.
type cluster struct {
	*sim
	nodes     []*server // ours, dead ones included
	owners    [names]*server
	importing [names]*server // has the name's key already, and is in nobody's layout for it yet
	strangers []*server
}

// A node is what one server of a Cluster believes.
type node struct {
	id       string
	suffix   string // byName, if it announces host names
	owners   [names]*server
	addrs    map[*server]string // where it last knew each of its fellows
	fellows  *[]*server
	founder  *server // the first node of its Cluster, which tells that from any other
	quorumAt instant // when it last reached most of the primaries
	heardAt  instant // when it last reached its own primary, if it is a replica
}

func newCluster(s *sim) deployment {
	c := &cluster{sim: s}
	c.found()
	var machines []*host
	for _, r := range c.nodes {
		machines = append(machines, r.host)
	}
	s.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	s.writeURL(machines)

	var owners [names]*server
	for name := range owners {
		owners[name] = c.newNode(nil, &c.strangers)
		owners[name].stranger = true
	}
	c.meet(c.strangers, owners)
	return c
}

func (c *cluster) found() {
	c.nodes = nil
	c.importing = [names]*server{}
	for name := range c.owners {
		c.owners[name] = c.newNode(nil, &c.nodes)
		c.newNode(c.owners[name], &c.nodes)
	}
	c.meet(c.nodes, c.owners)
}

func (c *cluster) newNode(follows *server, fellows *[]*server) *server {
	r := c.newServer(follows)
	r.node = &node{id: r.name, addrs: map[*server]string{}, fellows: fellows, quorumAt: c.now, heardAt: c.now}
	r.node.suffix = pick(c.sim, "", "", "", byName)
	*fellows = append(*fellows, r)
	r.node.founder = (*fellows)[0]
	c.every(gossipPeriod, func() {
		if r.up && !r.stranger {
			c.gossip(r)
		}
	})
	return r
}

func (c *cluster) meet(all []*server, owners [names]*server) {
	for _, r := range all {
		r.node.owners = owners
		for _, fellow := range all {
			r.node.addrs[fellow] = fellow.addr
		}
	}
}

// gossip has r learn from each node that it reaches what that says of itself.
func (c *cluster) gossip(r *server) {
	for _, fellow := range c.nodes {
		if c.talk(r.host, fellow.host) {
			r.node.addrs[fellow] = fellow.addr
		}
	}
	reached := 0
	informed := true
	for name, owner := range c.owners {
		if !c.talk(r.host, owner.host) {
			informed = informed && r.node.owners[name] != r
			continue
		}
		reached++
		old := r.node.owners[name]
		r.node.owners[name] = owner
		if old != owner && !slices.Contains(c.owners[:], old) && (old == r || old == r.follows) && r != owner {
			c.follow(r, owner)
		}
	}
	if 2*reached <= names {
		return
	}
	// A majority that has replaced r tells it so, before it would serve again.
	if informed {
		r.node.quorumAt = c.now
	}
	if r.follows == nil || c.talk(r.host, r.follows.host) {
		r.node.heardAt = c.now
	}
	if c.now-r.node.heardAt > c.downAfter+gossipPeriod && c.failed(r.follows) {
		c.failOver(r)
	}
}

// failed reports whether r is a primary that most of the primaries have lost.
func (c *cluster) failed(r *server) bool {
	return slices.Contains(c.owners[:], r) && c.now-r.node.quorumAt > c.downAfter
}

func (c *cluster) failOver(heir *server) {
	c.note("a replica is promoted")
	old := heir.follows
	c.promote(heir, old)
	for name, owner := range c.owners {
		if owner == old {
			c.owners[name] = heir
			heir.node.owners[name] = heir
		}
		if c.importing[name] == old {
			c.importing[name] = heir
		}
	}
}

// layout is r's reply to CLUSTER SLOTS. It leaves out replicas that have failed.
func (c *cluster) layout(r *server) (layout trust.Layout) {
	entry := func(of *server) trust.Node { return trust.Node{ID: of.node.id, Addr: r.node.addrs[of] + r.node.suffix} }
	for name, owner := range r.node.owners {
		slots := trust.Range{First: slotOf(name), Last: slotOf(name+1) - 1, Nodes: []trust.Node{entry(owner)}}
		for _, fellow := range *r.node.fellows {
			if fellow.follows == owner && r.node.addrs[fellow] != "" && c.now-fellow.node.quorumAt <= c.downAfter {
				slots.Nodes = append(slots.Nodes, entry(fellow))
			}
		}
		layout = append(layout, slots)
	}
	return layout
}

func slotOf(name int) int { return name * trust.Slots / names }

func (c *cluster) primary(name int) *server {
	if c.importing[name] != nil {
		return c.importing[name]
	}
	return c.owners[name]
}

func (c *cluster) serve(at *server, name int, asking bool) redirection {
	owner := at.node.owners[name]
	target := c.importing[name]
	switch {
	case !at.stranger && c.now-at.node.quorumAt > c.downAfter:
		return redirection{down: true}
	case asking && at == target:
		return redirection{}
	case owner != at:
		return redirection{moved: at.node.addrs[owner] + at.node.suffix}
	case at.follows != nil:
		return redirection{down: true}
	case target != nil && !at.stranger:
		return redirection{ask: target.addr + at.node.suffix}
	}
	return redirection{}
}

func (c *cluster) repair() {
	for _, owner := range c.owners {
		if owner.gone && slices.Contains(c.owners[:], owner) {
			heir := c.newNode(owner, &c.nodes)
			c.failOver(heir)
		}
	}
	c.meet(c.nodes, c.owners)
	for _, r := range c.nodes {
		if r.replacedAt != never && r.follows == nil && !slices.Contains(c.owners[:], r) {
			c.follow(r, c.owners[0])
		}
	}
}
