package redistest

import (
	"errors"
	"strconv"
	"strings"
)

const (
	slotCount  = 16384
	shardCount = 3
)

// A node cannot learn its own address until it has met another, so it is told. The frequent pings
// move an idle replica off offset 0, at which it would be hidden from clients.
const clusterConfig = `
cluster-enabled yes
cluster-config-file ` + nodesFile + `
cluster-announce-ip ` + host + `
cluster-node-timeout 2000
cluster-allow-replica-migration no
repl-ping-replica-period 1
`

// StartCluster returns once every node says that the cluster is ok and knows all roles, and the
// replicas are in sync.
func StartCluster() (*Cluster, error) { return StartClusterWith("") }

// StartClusterWith is StartCluster with more lines for each node's configuration file.
func StartClusterWith(config string) (*Cluster, error) {
	servers, err := startGroup(2*shardCount, spec{config: clusterConfig + config})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Servers: servers}
	if err := c.form(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// StartOneNodeCluster starts a cluster-enabled server that owns every slot.
func StartOneNodeCluster() (*Server, error) {
	s, err := spec{config: clusterConfig}.start()
	if err != nil {
		return nil, err
	}
	err = Group{s}.divideSlots()
	if err == nil {
		err = Group{s}.awaitClusterOK()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// FormCluster makes a cluster in which every server is a primary, and returns once each says that
// it is ok. The servers must be new, and started with cluster-enabled and cluster-announce-ip.
func (g Group) FormCluster() error {
	if err := g.introduce(); err != nil {
		return err
	}
	if err := g.divideSlots(); err != nil {
		return err
	}
	return g.awaitClusterOK()
}

// form makes the first half of the servers primaries, and gives each a replica from the second.
func (c *Cluster) form() error {
	if err := Group(c.Servers).introduce(); err != nil {
		return err
	}
	primaries := Group(c.Servers[:shardCount])
	if err := primaries.divideSlots(); err != nil {
		return err
	}
	for i, primary := range primaries {
		id, err := primary.Do("CLUSTER", "MYID").ToString()
		if err != nil {
			return err
		}
		replica := c.Servers[shardCount+i]
		err = await("a replica to meet its primary", func() error { return replica.order("CLUSTER", "REPLICATE", id) })
		if err != nil {
			return err
		}
	}
	return c.Settle()
}

// introduce gives each node its own epoch and has every pair meet. Gossip would get there too, but
// seconds later.
func (g Group) introduce() error {
	for i, s := range g {
		if err := s.order("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)); err != nil {
			return err
		}
		for _, peer := range g[:i] {
			if err := s.order("CLUSTER", "MEET", host, peer.port.number); err != nil {
				return err
			}
		}
	}
	return nil
}

// divideSlots gives each server an equal range of the slots.
func (g Group) divideSlots() error {
	for i, s := range g {
		if err := s.addSlots(i*slotCount/len(g), (i+1)*slotCount/len(g)); err != nil {
			return err
		}
	}
	return nil
}

func (g Group) awaitClusterOK() error {
	for _, s := range g {
		if err := await("the node to serve", s.checkClusterOK); err != nil {
			return err
		}
	}
	return nil
}

// addSlots lists each slot of [from, to), because Redis 6.2 has no ADDSLOTSRANGE.
func (s *Server) addSlots(from, to int) error {
	args := []string{"CLUSTER", "ADDSLOTS"}
	for slot := from; slot < to; slot++ {
		args = append(args, strconv.Itoa(slot))
	}
	return s.order(args...)
}

// StartEmptyShard starts a primary with no slots and its replica, and returns them once every node
// knows the primary. The caller closes them.
func (c *Cluster) StartEmptyShard() (Group, error) {
	shard, err := startGroup(2, spec{config: clusterConfig})
	if err != nil {
		return nil, err
	}
	primary, replica := shard[0], shard[1]
	id, err := primary.Do("CLUSTER", "MYID").ToString()
	for _, s := range append(Group{replica}, c.Servers...) {
		err = errors.Join(err, s.order("CLUSTER", "MEET", host, primary.port.number))
	}
	if err == nil {
		err = await("the shard to join", func() error { return c.checkJoined(id, primary, replica) })
	}
	if err != nil {
		shard.Close()
		return nil, err
	}
	return shard, nil
}

func (c *Cluster) checkJoined(id string, primary, replica *Server) error {
	for _, s := range c.Servers {
		if nodes, _ := s.Do("CLUSTER", "NODES").ToString(); !strings.Contains(nodes, id) {
			return errors.New(s.Addr() + " has not met it")
		}
	}
	// The order is refused until the replica has met the primary. To repeat it would start the sync anew.
	if nodes, _ := replica.Do("CLUSTER", "NODES").ToString(); !strings.Contains(nodes, "myself,slave") {
		return errors.Join(replica.order("CLUSTER", "REPLICATE", id), errors.New("it has no replica"))
	}
	return errors.Join(replica.checkFollows(primary), primary.checkClusterOK())
}
