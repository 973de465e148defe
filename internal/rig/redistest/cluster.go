package redistest

import (
	"errors"
	"fmt"
	"time"
)

// failoverRetry is a little longer than the 5 s after which Redis abandons a manual failover.
const failoverRetry = 5500 * time.Millisecond

// A Cluster is three primaries with one replica each.
type Cluster struct {
	Servers []*Server // the first three start as the primaries
}

// URL names every node.
func (c *Cluster) URL() string { return Group(c.Servers).seedURL() }

// Primary returns the live server that owns key's slot according to all live nodes, and waits if
// there is none yet.
func (c *Cluster) Primary(key string) (*Server, error) {
	slot, err := c.slot(key)
	if err != nil {
		return nil, err
	}
	return awaitServer("a primary", func() (*Server, error) { return c.owner(slot) })
}

// Replica returns a synced replica of key's primary, and waits if there is none yet.
func (c *Cluster) Replica(key string) (*Server, error) {
	primary, err := c.Primary(key)
	if err != nil {
		return nil, err
	}
	return awaitServer("a synced replica", func() (*Server, error) { return c.replicaOf(primary) })
}

func (c *Cluster) slot(key string) (int, error) {
	live := Group(c.Servers).live()
	if len(live) == 0 {
		return 0, errors.New("redistest: the cluster has no live node")
	}
	slot, err := live[0].Do("CLUSTER", "KEYSLOT", key).AsInt64()
	return int(slot), err
}

func (c *Cluster) owner(slot int) (*Server, error) {
	addr, err := Group(c.Servers).agree(func(s *Server) (string, error) {
		v, err := s.view()
		return v.owner(slot).addr, err
	})
	if err != nil {
		return nil, err
	}
	return Group(c.Servers).liveAt(addr)
}

func (c *Cluster) checkOwns(s *Server, slot int) error {
	owner, err := c.owner(slot)
	if err == nil && owner != s {
		return fmt.Errorf("%s still owns slot %d", owner.Addr(), slot)
	}
	return err
}

// A shard is the primary of a slot, and the cluster as that primary sees it.
type shard struct {
	slot    int
	primary *Server
	view    view
}

func (c *Cluster) shard(key string) (sh shard, err error) {
	if sh.slot, err = c.slot(key); err != nil {
		return shard{}, err
	}
	if sh.primary, err = awaitServer("a primary", func() (*Server, error) { return c.owner(sh.slot) }); err != nil {
		return shard{}, err
	}
	sh.view, err = sh.primary.view()
	return sh, err
}

// Failover has the replica of key's primary take over, and returns once all live nodes know.
func (c *Cluster) Failover(key string) error {
	sh, err := c.shard(key)
	if err != nil {
		return err
	}
	replica, err := awaitServer("a synced replica", func() (*Server, error) { return c.replicaOf(sh.primary) })
	if err != nil {
		return err
	}
	var ordered time.Time
	return await("the replica to take over", func() error {
		err := c.checkOwns(replica, sh.slot)
		// An election fails if the voters took part in another for this primary a moment ago.
		if err != nil && time.Since(ordered) > failoverRetry {
			ordered = time.Now()
			return errors.Join(err, replica.order("CLUSTER", "FAILOVER"))
		}
		return err
	})
}

func (c *Cluster) replicaOf(primary *Server) (*Server, error) {
	for _, s := range Group(c.Servers).live() {
		if s.checkFollows(primary) == nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("no live server follows %s", primary.Addr())
}

// Settle waits until the live nodes agree on roles and slots and find each other healthy, every
// slot has a live primary, and the other live nodes are synced replicas.
func (c *Cluster) Settle() error {
	return await("the cluster to settle", func() error {
		_, err := Group(c.Servers).agree(func(s *Server) (string, error) {
			v, err := s.view()
			if err != nil {
				return "", err
			}
			return v.layout(), errors.Join(s.checkClusterOK(), c.checkHealth(v), c.checkRole(s, v))
		})
		return err
	})
}

func (s *Server) checkClusterOK() error {
	info, err := s.fields("CLUSTER", "INFO")
	if err == nil && info["cluster_state"] != "ok" {
		return fmt.Errorf("%s says cluster_state:%s", s.Addr(), info["cluster_state"])
	}
	return err
}

// checkHealth returns nil if v has caught up with which servers are live.
func (c *Cluster) checkHealth(v view) error {
	for _, s := range c.Servers {
		switch n, live := v.of(s), s.live(); {
		case live && !n.healthy:
			return fmt.Errorf("%s is not yet seen as healthy", s.Addr())
		case !live && len(n.slots) > 0:
			return fmt.Errorf("%s is down but owns slots", s.Addr())
		}
	}
	return nil
}

// checkRole returns nil if s owns slots, or is in sync with the primary that v gives it.
func (c *Cluster) checkRole(s *Server, v view) error {
	self := v.of(s)
	if len(self.slots) > 0 {
		return nil
	}
	primary, err := Group(c.Servers).liveAt(v.find(func(n node) bool { return n.id == self.primaryID }).addr)
	if err != nil {
		return fmt.Errorf("primary of %s: %w", s.Addr(), err)
	}
	return s.checkFollows(primary)
}

// Close closes every node.
func (c *Cluster) Close() { Group(c.Servers).Close() }
