//go:build topology

package manager_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestClusterChanges(t *testing.T) {
	t.Parallel()
	for name, disrupt := range map[string]func(*redistest.Cluster) error{
		"planned failover": func(c *redistest.Cluster) error { return c.Failover("job") },
		"slot migration":   func(c *redistest.Cluster) error { return c.MoveSlot("job", nil) },
		"crash": func(c *redistest.Cluster) error {
			server, err := c.Primary("job")
			if err == nil {
				server.Kill()
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := redistest.Must(t, redistest.StartCluster)
			replicas := 1
			if name == "crash" {
				replicas = 0 // none is left
			}
			primary := func() (*redistest.Server, error) { return cluster.Primary("job") }
			through(t, cluster.URL(), replicas, primary, func() { require.NoError(t, disrupt(cluster)) })
		})
	}
}

func TestClusterWithAFrozenReplica(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	m := open(t, manager.Config{}, cluster.URL())
	require.NoError(t, m.Ping(t.Context()))
	replica := slices.IndexFunc(cluster.Servers, func(s *redistest.Server) bool {
		info, err := s.Info("replication")
		return err == nil && info["role"] == "slave"
	})
	cluster.Servers[replica].Freeze()
	defer cluster.Servers[replica].Thaw()
	for range 30 {
		require.NoError(t, m.Ping(t.Context()))
	}
}

// The holders have a second in which to connect, so this runs alone.
func TestHoldersHearOfAClusterFailoverThatLostTheirLocksBeforeARivalEnters(t *testing.T) {
	cluster := redistest.Must(t, redistest.StartCluster)
	primary, err := cluster.Primary("job")
	require.NoError(t, err)
	cfg := manager.Config{Recheck: never, Lease: never}
	rival := warm(t, open(t, cfg, cluster.URL()))
	awaitReplicated(t, primary)
	cutOffReplicas(t, primary)
	// Each process listens for notices on one node of three, which need not be that of its lock.
	holds := map[string]*manager.Hold{}
	for i := range 6 {
		name := "{job}" + strconv.Itoa(i)
		holds[name] = lock(t, reachable(t, open(t, cfg, cluster.URL())), name)
	}
	primary.Kill()
	for name, h := range holds {
		requireToldFirst(t, h, rival, name)
	}
}

func TestADeadClusterNodeIsDialledAtAPace(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		do(t, server, "CONFIG", "SET", "cluster-node-timeout", "60000")
	}
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, cluster.URL())
	lock(t, open(t, manager.Config{}, cluster.URL()), "taken")
	queueUp(t, m, "taken")
	primary, err := cluster.Primary("taken")
	require.NoError(t, err)
	primary.Kill()
	pester(t, m)
	requirePaced(t, &network, primary.Addr())
	require.ErrorContains(t, m.Ping(t.Context()), primary.Addr())
}
