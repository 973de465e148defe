package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// An endpoint is a primary and its replica behind one address, as a managed service offers them.
type endpoint struct {
	primary, replica *server
	record           string
}

func startEndpoint(dir string, replicas int) (*deployment, error) {
	e := &endpoint{record: filepath.Join(dir, "endpoint")}
	var err error
	if e.primary, err = redistest.StartServer(); err != nil {
		return nil, err
	}
	if e.replica, err = redistest.StartReplica(e.primary.Addr()); err != nil {
		e.primary.Close()
		return nil, err
	}
	servers := redistest.Group{e.primary, e.replica}
	if err := e.publish(); err != nil {
		servers.Close()
		return nil, err
	}
	onPrimary := func(h harm) func(*rand.Rand) error {
		return func(rng *rand.Rand) error { return h(rng, e.primary) }
	}
	demotion := fault{name: "primary demoted", inject: e.swap}
	return &deployment{
		access:  access{URLs: []string{e.primary.URL()}, Replicas: replicas, Record: e.record},
		servers: servers,
		faults:  append(refusals(lease*3/2, onPrimary), demotion),
		finale:  []fault{demotion},
	}, nil
}

func (e *endpoint) publish() error { return publishRecord(e.record, e.primary.Addr()) }

// swap leaves the old primary up as a replica, with its connections open, and moves the address a
// while later. FAILOVER stops writes until the replica has caught up, so this loses nothing.
func (e *endpoint) swap(rng *rand.Rand) error {
	host, port, err := net.SplitHostPort(e.replica.Addr())
	if err != nil {
		return err
	}
	if err := e.primary.Do("FAILOVER", "TO", host, port).Error(); err != nil {
		return err
	}
	e.primary, e.replica = e.replica, e.primary
	var info map[string]string
	if !eventually(progressTimeout, func() bool {
		info, _ = e.replica.Info("replication")
		return info["master_link_status"] == "up" && info["master_failover_state"] == "no-failover"
	}) {
		return fmt.Errorf("the old primary does not follow the new one: %v", info)
	}
	linger(rng)
	return e.publish()
}
