package main

import (
	"math/rand/v2"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// These deployments meet only planned maintenance. It may cost no hold, and strand no name.

func plannedAccess(url string) access {
	return access{URLs: []string{url}, Defaults: true, Lossless: true, Tenants: true}
}

// planned returns a plot that rests after each piece of maintenance. Otherwise the next would find
// the clients still in their pause, with no grant or release on its way.
func planned(faults ...fault) func(*trial) []fault {
	for i, f := range faults {
		faults[i].inject = func(rng *rand.Rand) error {
			defer time.Sleep(rivalsPause)
			return f.inject(rng)
		}
	}
	return func(*trial) []fault { return faults }
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func startPlannedSentinel(string) (*deployment, error) {
	s, err := redistest.StartSentinel()
	if err != nil {
		return nil, err
	}
	set := replicaSet{func(string) (*server, error) { return s.Primary() }, s.Settle}
	failover := func(_ *rand.Rand, former *server) error {
		if err := s.Failover(); err != nil {
			return err
		}
		time.Sleep(lease) // of two primaries
		return s.Demote(former)
	}
	restart := func(replica *server) error {
		return inOrder(replica.Restart, func() error { return s.Demote(replica) }, s.Settle)
	}
	roll := func(_ *rand.Rand, primary *server) error {
		for _, replica := range s.Servers {
			if replica == primary {
				continue
			}
			if err := restart(replica); err != nil {
				return err
			}
		}
		if err := s.Failover(); err != nil {
			return err
		}
		return restart(primary)
	}
	return &deployment{
		access: plannedAccess(s.URL()), servers: s.Servers, sentinels: s.Sentinels,
		plot: planned(
			fault{name: "SENTINEL FAILOVER", inject: set.onPrimary(failover)},
			fault{name: "rolling restart", inject: set.onPrimary(roll)}),
	}, nil
}

func startPlannedCluster(string) (*deployment, error) {
	c, err := redistest.StartCluster()
	if err != nil {
		return nil, err
	}
	set := replicaSet{c.Primary, c.Settle}
	failover := func(_ *rand.Rand, name string) error { return c.Failover(name) }
	roll := func(_ *rand.Rand, name string) error {
		primary, err := c.Primary(name)
		if err != nil {
			return err
		}
		replica, err := c.Replica(name)
		if err != nil {
			return err
		}
		return inOrder(replica.Restart, c.Settle, func() error { return c.Failover(name) }, c.Settle, primary.Restart)
	}
	reshard := func(rng *rand.Rand) error {
		for _, name := range checkedNames {
			if err := c.MoveSlot(name, func() { time.Sleep(between(rng, 0, lease/2)) }); err != nil {
				return err
			}
		}
		return c.Settle()
	}
	return &deployment{
		access: plannedAccess(c.URL()), servers: c.Servers,
		plot: planned(
			fault{name: "CLUSTER FAILOVER", inject: set.onName(failover)},
			fault{name: "rolling restart", inject: set.onName(roll)},
			fault{name: "resharding", inject: reshard}),
	}, nil
}
