package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// reuseTime is for how long a stranger keeps an address once the Cluster has done without its node.
// In that time each client looks at the layout at least once.
const reuseTime = 2500 * time.Millisecond

// A reuse is an address that leads to a stranger, as a dead pod's may.
type reuse struct{ Addr, Stranger string }

// startReused has a dead node's address go to a plain Redis, or to a node of another Cluster.
// A failover takes longer than a lease, so no overlap is excused.
func startReused(dir string) (_ *deployment, err error) {
	c, err := redistest.StartCluster()
	if err != nil {
		return nil, err
	}
	d := &deployment{access: access{URLs: []string{c.URL()}, Reuse: filepath.Join(dir, "reuse")}, servers: c.Servers}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	plain, err := redistest.StartServer()
	if err != nil {
		return nil, err
	}
	d.strangers = append(d.strangers, plain)
	foreign, err := redistest.StartOneNodeCluster()
	if err != nil {
		return nil, err
	}
	d.strangers = append(d.strangers, foreign)

	d.plot = func(t *trial) []fault {
		reusing := func(name string, find func(string) (*server, error), stranger *server) fault {
			return fault{name: name, inject: func(rng *rand.Rand) error {
				node, err := find(pick(rng, names))
				if err != nil {
					return err
				}
				return t.lendAddress(c, node, stranger)
			}}
		}
		return []fault{
			reusing("plain Redis at a primary's address", c.Primary, plain),
			reusing("another Cluster at a primary's address", c.Primary, foreign),
			reusing("plain Redis at a replica's address", c.Replica, plain),
			reusing("another Cluster at a replica's address", c.Replica, foreign),
		}
	}
	return d, nil
}

// lendAddress kills a node, and has its address lead to a stranger for a while. It returns
// errMissed if no client went there.
func (t *trial) lendAddress(c *redistest.Cluster, node, stranger *server) error {
	if err := stranger.Do("CONFIG", "RESETSTAT").Error(); err != nil {
		return err
	}
	if err := publishRecord(t.Reuse, reuse{node.Addr(), stranger.Addr()}); err != nil {
		return err
	}
	node.Kill()
	if err := c.Settle(); err != nil {
		return err
	}
	time.Sleep(reuseTime)
	if err := inOrder(func() error { return os.Remove(t.Reuse) }, node.Restart, c.Settle); err != nil {
		return err
	}

	stats, errStats := stranger.Info("stats")
	scripts, errScripts := stranger.Calls("eval", "evalsha", "eval_ro", "evalsha_ro", "script")
	if err := errors.Join(errStats, errScripts); err != nil {
		return err
	}
	if scripts > 0 {
		t.journal.violate("the stranger at %s was sent %d scripts", node.Addr(), scripts)
	}
	if stats["total_connections_received"] == "1" { // the one that asked
		return errMissed
	}
	return nil
}
