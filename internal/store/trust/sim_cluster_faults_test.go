package trust_test

import (
	"slices"
	"time"
)

func (c *cluster) faults() []fault {
	return []fault{
		{"a primary is cut off", false, func() time.Duration { return c.isolate(c.anyOwner(), c.anyLength()) }},
		{"the network splits", false, func() time.Duration { return c.split(c.anyLength(), func(*host) bool { return c.oneIn(2) }) }},
		{"a process is cut off", false, c.blind},
		{"a primary crashes", false, func() time.Duration { return c.bounce(c.anyOwner(), c.anyLength(), c.oneIn(2)) }},
		{"a primary restarts empty", false, func() time.Duration { return c.bounce(c.anyOwner(), c.upTo(time.Second), false) }},
		{"a stranger gets a primary's address", false, func() time.Duration { return c.move(c.anyOwner(), c.anyLength()) }},
		{"two nodes swap addresses", false, c.swap},
		{"the Cluster is set up anew", false, c.setUpAnew},

		{"a partition is too short for a failover", true, c.briefPartition},
		{"a primary restarts with its data", true, func() time.Duration { return c.bounce(c.anyOwner(), c.upTo(time.Second), true) }},
		{"a stranger gets a replica's address", true, func() time.Duration { return c.move(c.anyReplica(), c.upTo(10*time.Second)) }},
		{"a failover is planned", true, c.planFailover},
		{"a slot moves", true, c.migrate},
	}
}

func (c *cluster) anyOwner() *server { return pick(c.sim, c.owners[:]...) }

// anyReplica returns nil if none is running.
func (c *cluster) anyReplica() *server {
	replicas := those(c.nodes, func(r *server) bool { return r.up && slices.Contains(c.owners[:], r.follows) })
	if len(replicas) == 0 {
		return nil
	}
	return pick(c.sim, replicas...)
}

func (c *cluster) briefPartition() time.Duration {
	return c.isolate(c.anyOwner(), c.upTo(min(c.downAfter-2*gossipPeriod, c.sparesLease())))
}

// move restarts a node at a new address, as a pod does, and gives its old one to a stranger.
func (c *cluster) move(r *server, lasts time.Duration) time.Duration {
	newcomers := those(c.strangers, func(r *server) bool { return r.arrivedAt == 0 })
	if r == nil || !r.up || (c.gentle && !c.canSpare(r.host)) || len(newcomers) == 0 {
		return notNow
	}
	c.bounce(r, lasts, c.oneIn(2))
	c.vacate(r.host)
	c.usurp(newcomers[0].host, r.addr, c.upTo(3*time.Second))
	c.place(r.host, c.newAddress())
	r.node.addrs[r] = r.addr
	return lasts
}

// swap restarts two of our nodes, each at the other's address.
func (c *cluster) swap() time.Duration {
	a := c.anyOwner()
	b := pick(c.sim, c.nodes...)
	if a == b || !a.up || !b.up {
		return notNow
	}
	lasts := c.upTo(2 * time.Second)
	c.bounce(a, lasts, c.oneIn(2))
	c.bounce(b, lasts, c.oneIn(2))
	addr := a.addr
	c.place(a.host, b.addr)
	c.place(b.host, addr)
	a.node.addrs[a] = a.addr
	b.node.addrs[b] = b.addr
	return lasts
}

// planFailover is CLUSTER FAILOVER: the primary stops writing until its replica has caught up.
func (c *cluster) planFailover() time.Duration {
	heir := c.anyReplica()
	if heir == nil || !c.talk(heir.host, heir.follows.host) {
		return notNow
	}
	old := heir.follows
	heir.keys = old.keys
	c.failOver(heir)
	c.gossip(old)
	return 0
}

// migrate moves a name's slots to another primary, or to a new node that has none.
func (c *cluster) migrate() time.Duration {
	name := c.IntN(names)
	source := c.owners[name]
	target := c.anyOwner()
	if target == source {
		target = c.newNode(nil, &c.nodes)
		target.node.owners = c.owners
		for _, fellow := range c.nodes {
			target.node.addrs[fellow] = fellow.addr
		}
	}
	if c.importing[name] != nil || target.follows != nil || !c.talk(source.host, target.host) {
		return notNow
	}
	c.logf(source.name, "moves %d to %s at %s", name, target.name, target.addr)
	c.importing[name] = target
	target.keys[name] = source.keys[name]
	target.eras[name] = source.eras[name]
	c.replicate(target, name)
	lasts := min(c.upTo(c.lease), stormEnd-c.now)
	c.after(lasts, func() {
		target := c.importing[name] // or its heir
		if target == nil || source.gone {
			return
		}
		c.logf(target.name, "has imported %d", name)
		c.importing[name] = nil
		c.owners[name] = target
		for _, r := range c.nodes {
			r.node.owners[name] = target
			r.node.addrs[target] = target.addr
		}
	})
	return lasts
}

// setUpAnew puts new nodes at the URL's addresses.
func (c *cluster) setUpAnew() time.Duration {
	if c.urlShare(func(h *host) bool { return h.server == nil || h.stranger }) > 0 || slices.ContainsFunc(c.strangers, func(r *server) bool { return r.arrivedAt > 0 }) {
		return notNow
	}
	for _, r := range c.nodes {
		c.retire(r.host)
	}
	c.found()
	for i, addr := range c.url {
		c.vacate(c.nodes[i].host)
		c.place(c.nodes[i].host, c.resolve(addr).addr)
	}
	c.meet(c.nodes, c.owners)
	return 0
}
