//go:build topology

package manager_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestASilentSentinelDoesNotFailATry(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	group.Sentinels[0].Freeze()
	defer group.Sentinels[0].Thaw()
	requireFree(t, open(t, manager.Config{}, group.URL()), "job")
}

func TestItFollowsAFailoverAfterItsSentinelHasGone(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	_, set, _ := strings.Cut(group.URL(), "master_set=")
	set, _, _ = strings.Cut(set, "&")
	through(t, group.Sentinels[0].URL()+"?master_set="+set, 0, group.Primary, func() {
		group.Sentinels[0].Kill()
		require.NoError(t, group.Failover())
	})
}

// It counts the process's goroutines, so it runs alone.
func TestNothingGrowsWhileSentinelHasNoPrimary(t *testing.T) {
	group := redistest.Must(t, redistest.StartSentinel)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, group.URL()))
	before := runtime.NumGoroutine()
	for _, server := range group.Servers {
		server.Kill()
	}
	time.Sleep(5 * time.Second)
	require.Less(t, runtime.NumGoroutine(), before+10)

	pester(t, m)
	requirePaced(t, &network, group.Servers[0].Addr())
	require.NoError(t, group.Servers[0].Restart())
	require.NoError(t, lock(t, m, "job").Unlock())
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

func TestAClusterIsNotTakenForOneServer(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	seed := cluster.Servers[0]
	for _, server := range cluster.Servers {
		do(t, server, "ACL", "SETUSER", "blind", "on", ">secret", "~*", "&*", "+@all", "-cluster")
	}
	blind := "redis://blind:secret@" + seed.Addr()
	for _, m := range []*manager.Manager{open(t, manager.Config{}, blind), lend(t, manager.Config{}, blind)} {
		err := receive(t, goLock(t.Context(), m, "job")).err // at once, though it would wait for ever
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "CLUSTER SHARDS")
	}
}

func TestAClusterWithDatabases(t *testing.T) {
	t.Parallel()
	probe := redistest.NewServer(t)
	if setting, _ := do(t, probe, "CONFIG", "GET", "cluster-databases").AsStrMap(); len(setting) == 0 {
		t.Skip("only Valkey 9 and later have databases in a Cluster")
	}
	cluster := redistest.Must(t, func() (*redistest.Cluster, error) { return redistest.StartClusterWith("cluster-databases 4") })
	m := open(t, manager.Config{}, cluster.Servers[0].URL()+"/2")
	for i := range 20 {
		requireFree(t, m, strconv.Itoa(i))
	}
}
