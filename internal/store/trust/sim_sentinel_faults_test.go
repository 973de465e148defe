package trust_test

import (
	"slices"
	"time"
)

func (g *group) faults() []fault {
	return []fault{
		{"the primary is cut off", false, func() time.Duration { return g.isolate(g.reigning, g.anyLength()) }},
		{"the primary is cut off for good", false, func() time.Duration { return g.isolate(g.reigning, stormEnd) }},
		{"the network splits", false, func() time.Duration { return g.split(g.anyLength(), func(*host) bool { return g.oneIn(2) }) }},
		{"a process is cut off", false, g.blind},
		{"the primary crashes", false, func() time.Duration { return g.bounce(g.reigning, g.anyLength(), g.oneIn(2)) }},
		{"the primary restarts empty", false, func() time.Duration { return g.bounce(g.reigning, g.upTo(time.Second), false) }},
		{"a stranger gets the primary's address", false, g.reusePrimaryAddress},
		{"the group is set up anew", false, g.setUpAnew},

		{"a partition is too short for a failover", true, g.briefPartition},
		{"the primary restarts with its data", true, func() time.Duration { return g.bounce(g.reigning, g.upTo(time.Second), true) }},
		{"all sentinels are lost", true, g.loseSentinels},
		{"a replica is lost while one sentinel can be reached", true, g.loseReplica},
		{"a failover is planned", true, g.planFailover},
		{"attempts at a failover keep failing", true, g.failAttempts},
		{"sentinels start from the template", true, g.startFromTemplate},
		{"a sentinel is reset", true, g.reset},
		{"a sentinel retires", true, func() time.Duration { return g.replaceSentinel(false) }},
		{"a stranger gets a sentinel's address", true, func() time.Duration { return g.replaceSentinel(true) }},
	}
}

func (g *group) running() []*sentinel {
	return those(g.sentinels, func(n *sentinel) bool { return n.up })
}

// idle returns a sentinel that could start a failover, or nil.
func (g *group) idle() *sentinel {
	all := those(g.running(), func(n *sentinel) bool { return !n.trying })
	if len(all) == 0 {
		return nil
	}
	return pick(g.sim, all...)
}

// briefPartition leaves time for proof to come back: a replica's next report or, with no INFO, a sentinel's next answer.
func (g *group) briefPartition() time.Duration {
	comingBack := time.Second
	if g.noInfo {
		comingBack = timeout + time.Second
	}
	longest := min(g.downAfter-comingBack, g.sparesLease())
	if longest <= 0 {
		return notNow
	}
	return g.isolate(g.reigning, pick(g.sim, longest, g.upTo(longest)))
}

// loseSentinels kills them all. With no INFO, silent ones cannot be told from a partition.
func (g *group) loseSentinels() time.Duration {
	lasts := g.anyLength()
	silent := g.oneIn(2) && (!g.gentle || !g.noInfo)
	for _, n := range g.running() {
		g.stop(n.host, silent)
		g.after(lasts, func() { g.start(n, false) })
	}
	return lasts
}

func (g *group) loseReplica() time.Duration {
	replicas := g.replicasOf(g.reigning)
	kept := g.idle()
	if len(replicas) == 0 || kept == nil {
		return notNow
	}
	var processes, hidden []*host
	for _, p := range g.processes {
		processes = append(processes, p.host)
	}
	for _, n := range g.running() {
		if n != kept {
			hidden = append(hidden, n.host)
		}
	}
	lasts := g.anyLength()
	g.partition(processes, hidden, lasts)
	g.bounce(pick(g.sim, replicas...), lasts, true)
	return lasts
}

// planFailover is SENTINEL FAILOVER, which needs no vote. One that is not heard loses writes.
func (g *group) planFailover() time.Duration {
	n := g.idle()
	if n == nil || n.dissents || (g.gentle && g.deaf) {
		return notNow
	}
	return g.try(n, true) + convertAfter
}

func (g *group) failAttempts() time.Duration {
	var lasts time.Duration
	for range 2 + g.IntN(6) {
		g.after(lasts, func() {
			if n := g.idle(); n != nil && g.now < stormEnd {
				g.try(n, false)
			}
		})
		lasts += g.upTo(3 * time.Second)
	}
	return lasts + 10*time.Second
}

// startFromTemplate restarts all but one or a few, with new ids and no memory of any failover.
func (g *group) startFromTemplate() time.Duration {
	running := g.running()
	if len(running) < 2 {
		return notNow
	}
	g.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
	lasts := g.upTo(2 * time.Second)
	for _, n := range running[:min(1+g.IntN(2), len(running)-1)] {
		g.stop(n.host, false)
		g.after(lasts, func() { g.start(n, true) })
	}
	return lasts
}

// reset is SENTINEL RESET.
func (g *group) reset() time.Duration {
	n := g.idle()
	if n == nil {
		return notNow
	}
	g.logf(n.name, "is reset")
	n.peers = nil
	n.replicas = nil
	g.watch(n, n.primary)
	return 0
}

// replaceSentinel starts a new one at a new address. The others list the old one until they are reset.
func (g *group) replaceSentinel(reused bool) time.Duration {
	old := g.idle()
	newcomers := those(g.strangers, func(n *sentinel) bool { return n.arrivedAt == 0 })
	if old == nil || !g.canSpare(old.host) || len(newcomers) == 0 {
		return notNow
	}
	g.retire(old.host)
	fresh := g.newSentinel(g.reigning.addr, 0)
	g.logf(fresh.name, "starts at %s", fresh.addr)
	g.sentinels = append(g.sentinels, fresh)
	lasts := g.upTo(5 * time.Second)
	if reused {
		g.usurp(newcomers[0].host, old.addr, lasts)
	}
	if g.oneIn(2) {
		g.after(g.upTo(5*time.Second), func() {
			for _, n := range g.sentinels {
				n.peers = slices.DeleteFunc(n.peers, func(p peer) bool { return p.id == old.id })
			}
		})
	}
	return 5 * time.Second
}

// usurp gives a stranger an address after a time. It keeps its own as well.
func (s *sim) usurp(stranger *host, addr string, wait time.Duration) {
	stranger.arrivedAt = s.now
	s.after(min(wait, stormEnd-s.now), func() {
		s.logf(stranger.name, "is a stranger, and gets %s", addr)
		s.place(stranger, addr)
	})
}

func (g *group) reusePrimaryAddress() time.Duration {
	old := g.reigning
	if old.gone {
		return notNow
	}
	g.retire(old.host)
	stranger := g.newServer(nil)
	stranger.stranger = true
	for range 2 {
		g.newServer(stranger).stranger = true
	}
	lasts := g.anyLength()
	g.usurp(stranger.host, old.addr, lasts)
	return lasts
}

// setUpAnew puts new sentinels at the URL's addresses, for new servers, at epoch 0.
func (g *group) setUpAnew() time.Duration {
	if g.urlShare(func(h *host) bool { return h.gone || h.stranger }) > 0 {
		return notNow
	}
	var addrs []string
	for _, addr := range g.url {
		addrs = append(addrs, g.resolve(addr).addr)
	}
	for _, h := range g.ourMachines() {
		if h.server != nil || h.sentinel != nil {
			g.retire(h)
		}
	}
	g.found(addrs)
	return 0
}
