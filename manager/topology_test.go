//go:build topology

package manager_test

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestSuiteOnSentinel(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.Must(t, redistest.StartSentinel).URL())
}

func TestSuiteOnCluster(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.Must(t, redistest.StartCluster).URL())
}

// through checks that a held lock and its waiter come through a disruption.
// With no recheck, the waiter depends on its subscription having moved.
func through(t *testing.T, url string, replicas int, primary func() (*redistest.Server, error), disrupt func()) {
	t.Helper()
	cfg := manager.Config{Recheck: never, Replicas: replicas, Lease: 20 * time.Second}
	a, b := open(t, cfg, url), open(t, cfg, url)
	h := lock(t, a, "job", manager.WithFence())
	waiter := queueUp(t, b, "job", manager.WithFence())
	before, err := primary()
	require.NoError(t, err)
	awaitReplicated(t, before)

	disrupt()
	after, err := primary()
	require.NoError(t, err)
	require.NotSame(t, before, after)
	last := 0
	eventually(t, "it is renewed on the new primary", func() bool {
		previous := last
		last = number(t, after, "PTTL", "job")
		return previous > 0 && last > previous+10
	})
	require.Empty(t, waiter)
	require.NoError(t, h.Unlock())
	next := granted(t, waiter)
	require.Greater(t, next.Fence(), h.Fence())
	require.NoError(t, next.Unlock())
}

// awaitReplicated waits until every replica has all that the primary has now.
func awaitReplicated(t *testing.T, primary *redistest.Server) {
	t.Helper()
	offsets := regexp.MustCompile(`(?:,offset=|master_repl_offset:)(\d+)`)
	var goal int
	eventually(t, "the replicas catch up", func() bool {
		info, err := do(t, primary, "INFO", "replication").ToString()
		require.NoError(t, err)
		var all []int // the replicas', and last the primary's
		for _, match := range offsets.FindAllStringSubmatch(info, -1) {
			n, err := strconv.Atoi(match[1])
			require.NoError(t, err)
			all = append(all, n)
		}
		goal = cmp.Or(goal, all[len(all)-1])
		return slices.Min(all) >= goal
	})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	t.Run("planned", func(t *testing.T) {
		t.Parallel()
		group := redistest.Must(t, redistest.StartSentinel)
		through(t, group.URL(), 0, group.Primary, func() { require.NoError(t, group.Failover()) })
	})
	t.Run("crash", func(t *testing.T) {
		t.Parallel()
		group := redistest.Must(t, redistest.StartSentinel)
		through(t, group.URL(), 1, group.Primary, func() { kill(t, group.Primary) })
	})
	t.Run("the lock does not survive", func(t *testing.T) {
		t.Parallel()
		group := redistest.Must(t, redistest.StartSentinel)
		a, b := open(t, manager.Config{}, group.URL()), open(t, manager.Config{}, group.URL())
		primary, err := group.Primary()
		require.NoError(t, err)
		require.NoError(t, a.Ping(t.Context()))
		require.NoError(t, b.Ping(t.Context()))
		cutOffReplicas(t, primary)
		h := lock(t, a, "job", manager.WithFence())
		waiter := queueUp(t, b, "job", manager.WithFence())
		kill(t, group.Primary)
		_, err = group.Primary()
		require.NoError(t, err)
		require.Greater(t, granted(t, waiter).Fence(), h.Fence())
		requireEnds(t, h.Context(), manager.ErrLost)
	})
}

func kill(t *testing.T, primary func() (*redistest.Server, error)) {
	t.Helper()
	server, err := primary()
	require.NoError(t, err)
	server.Kill()
}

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

func TestSlotMigrationUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	cfg := manager.Config{Recheck: never, Prefix: "{moving}"}
	managers := []*manager.Manager{open(t, cfg, cluster.URL()), open(t, cfg, cluster.URL())}
	held := lock(t, managers[0], "held", manager.WithRenewedLease(3*time.Second))

	ctx, stop := context.WithCancel(t.Context())
	var w witness
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for i := range 20 {
		callers.Go(func() {
			for ctx.Err() == nil {
				if err := managers[i%2].Do(ctx, "hot", w.visit, manager.WithFence()); ctx.Err() == nil {
					assert.NoError(t, err)
				}
			}
		})
	}
	for range 3 {
		require.NoError(t, cluster.MoveSlot("{moving}", func() { require.NoError(t, held.Extend(t.Context(), 4*time.Second)) }))
		for _, m := range managers {
			before := m.Stats().RedisGrants
			eventually(t, "the lock goes round again", func() bool { return m.Stats().RedisGrants > before+5 })
		}
	}
	require.Zero(t, w.overlaps.Load())
	require.NoError(t, held.Unlock())
}

func TestClusterReleasesAreNotBroadcast(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	cfg := manager.Config{Recheck: never}
	a, b := open(t, cfg, cluster.URL()), open(t, cfg, cluster.URL())
	contend(t, []*manager.Manager{a, b}, 10, 10)

	// Names on every primary, with the subscriptions cut.
	var holds []*manager.Hold
	var waiters []<-chan attempt
	for i := range 12 {
		holds = append(holds, lock(t, a, strconv.Itoa(i)))
		waiters = append(waiters, queueUp(t, b, strconv.Itoa(i)))
	}
	for _, server := range cluster.Servers {
		do(t, server, "CLIENT", "KILL", "TYPE", "pubsub")
	}
	for i, h := range holds {
		require.NoError(t, h.Unlock())
		require.NoError(t, granted(t, waiters[i]).Unlock())
	}

	broadcasts := 0
	for _, server := range cluster.Servers {
		n, err := server.Calls("publish")
		require.NoError(t, err)
		broadcasts += n
	}
	require.Equal(t, sharded(cluster), broadcasts == 0)
}

func TestSmallestACLOnSentinelAndCluster(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, url string, servers []*redistest.Server, extra ...string) {
		for _, server := range servers {
			do(t, server, append(documentedACL(t), extra...)...)
		}
		url = strings.Replace(url, "://", "://locks:PASSWORD@", 1)
		exerciseAt(t, manager.Config{Prefix: "app:", Recheck: never, Replicas: 1}, url)
	}
	t.Run("Sentinel", func(t *testing.T) {
		t.Parallel()
		group := redistest.Must(t, redistest.StartSentinel)
		check(t, group.URL(), group.Servers, "+role", "+wait")
	})
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.Must(t, redistest.StartCluster)
		extra := []string{"+cluster|slots", "+asking", "+wait"}
		if sharded(cluster) {
			extra = append(extra, "+cluster|shards", "+spublish", "+ssubscribe")
		}
		check(t, cluster.URL(), cluster.Servers, extra...)
	})
}

func sharded(c *redistest.Cluster) bool {
	return c.Servers[0].Do("PUBSUB", "SHARDNUMSUB").Error() == nil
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
