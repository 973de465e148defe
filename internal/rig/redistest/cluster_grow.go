package redistest

import (
	"errors"
	"strings"
)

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
