package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A scenario is one row of the report.
type scenario struct {
	name    string
	start   func(dir string) (*deployment, error) // dir is for its own files
	control bool                                  // the counter ignores tokens
}

// Those that end soonest after their last fault come last, since the whole run waits for them.
var scenarios = []scenario{
	{name: "standalone", start: startStandalone},
	{name: "sentinel", start: func(string) (*deployment, error) { return startSentinel(0) }},
	{name: "sentinel-confirmed", start: func(string) (*deployment, error) { return startSentinel(2) }},
	{name: "cluster", start: func(string) (*deployment, error) { return startCluster(0) }},
	{name: "cluster-confirmed", start: func(string) (*deployment, error) { return startCluster(1) }},
	{name: "endpoint", start: func(dir string) (*deployment, error) { return startEndpoint(dir, 0) }},
	{name: "endpoint-confirmed", start: func(dir string) (*deployment, error) { return startEndpoint(dir, 1) }},
	{name: "redlock", start: func(string) (*deployment, error) { return startRedlock(5) }},
	{name: "proxy", start: startProxy},
	{name: "stale-sentinel", start: startStaleSentinel},
	{name: "sentinel-planned", start: startPlannedSentinel},
	{name: "sentinel-partition", start: startPartitioned},
	{name: "reused-address", start: startReused},
	{name: "control", start: startStandalone, control: true},
	{name: "redlock-restart", start: startRedlockOfThree},
	{name: "full", start: startFull},
	{name: "evicting", start: startEvicting},
	{name: "restart", start: func(string) (*deployment, error) { return startRestarting(true) }},
	{name: "restart-short", start: func(string) (*deployment, error) { return startRestarting(false) }},
	{name: "cluster-restart", start: startRestartingCluster},
	{name: "cluster-planned", start: startPlannedCluster},
}

// A deployment is running servers, and what can go wrong with them.
type deployment struct {
	access
	servers   []*server
	sentinels []*server
	strangers []*server          // belong to another deployment
	front     *redistest.Sharder // stands between the clients and the servers, if it is set
	hidden    *server            // clients start cut off from it, if it is set
	faults    []fault
	finale    []fault // come last and alone, so that no other fault can mend what they leave behind

	// A plot is the only series of faults, if it is set. It excuses nothing, unless it records a loss.
	plot func(*trial) []fault
}

func (d *deployment) all() redistest.Group { return slices.Concat(d.servers, d.sentinels, d.strangers) }

// addrs are those that a client may dial.
func (d *deployment) addrs() (addrs []string) {
	if d.front != nil {
		return []string{d.front.Addr()}
	}
	for _, s := range d.all() {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

func (d *deployment) hides(addr string) bool { return d.hidden != nil && d.hidden.Addr() == addr }

func (d *deployment) close() {
	if d.front != nil {
		d.front.Close() // and its servers
	} else {
		d.all().Close()
	}
}

func startStandalone(string) (*deployment, error) {
	g, err := redistest.StartGroup(1)
	if err != nil {
		return nil, err
	}
	return &deployment{access: access{URLs: g.URLs()}, servers: g, faults: independentFaults(g, 1, true)}, nil
}

// independentFaults pause or kill up to limit servers at a time. sole says that a key is on one server only.
func independentFaults(g redistest.Group, limit int, sole bool) []fault {
	onAny := func(h harm) func(*rand.Rand) error { return onSome(g, len(g), h) }
	return append(refusals(lease*3/2, onAny), []fault{
		{name: "SCRIPT FLUSH", inject: onAny(flushScripts)},
		{name: "server paused", inject: onSome(g, limit, pauseUpTo(lease*3/2))},
		// Each key that the server forgets would have expired by the time it is back.
		{name: "server killed for a lease", inject: onSome(g, limit, killFor(trust))},
		{name: "server restarted empty", inject: onSome(g, limit, restartEmpty), lossy: sole},
	}...)
}

func startRedlock(n int) (*deployment, error) {
	g, err := redistest.StartGroup(n)
	if err != nil {
		return nil, err
	}
	time.Sleep(4 * time.Second) // any sooner, a restart could pass for part of the deployment's first start
	return &deployment{access: access{URLs: g.URLs()}, servers: g, faults: independentFaults(g, n/2, false)}, nil
}

func startSentinel(replicas int) (*deployment, error) {
	s, err := redistest.StartSentinel()
	if err != nil {
		return nil, err
	}
	// Sentinel would take ten seconds to demote a former primary, and all of them would be excused.
	demote := func(former *server) error {
		time.Sleep(lease) // of two primaries
		return s.Demote(former)
	}
	force := func(_ *rand.Rand, former *server) error {
		if err := s.Failover(); err != nil {
			return err
		}
		return demote(former)
	}
	set := replicaSet{func(string) (*server, error) { return s.Primary() }, s.Settle}
	faults := append(set.faults(replicas > 0, demote),
		fault{name: "SENTINEL FAILOVER", inject: set.onPrimary(force), lossy: replicas == 0},
		fault{name: "sentinel paused", inject: onSome(s.Sentinels, 1, pauseUpTo(lease))})
	return &deployment{access: access{URLs: []string{s.URL()}, Replicas: replicas}, servers: s.Servers, sentinels: s.Sentinels, faults: faults}, nil
}

func startCluster(replicas int) (*deployment, error) {
	c, err := redistest.StartCluster()
	if err != nil {
		return nil, err
	}
	set := replicaSet{c.Primary, c.Settle}
	faults := append(set.faults(replicas > 0, func(*server) error { return nil }),
		// The primary stops writing until its replica has caught up, so this loses nothing.
		fault{name: "CLUSTER FAILOVER", inject: set.onName(func(_ *rand.Rand, name string) error { return c.Failover(name) })},
		fault{name: "slot moved", inject: set.onName(func(rng *rand.Rand, name string) error {
			return c.MoveSlot(name, func() { linger(rng) })
		})})
	return &deployment{access: access{URLs: []string{c.URL()}, Replicas: replicas}, servers: c.Servers, faults: faults}, nil
}
