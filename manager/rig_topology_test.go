//go:build topology

package manager_test

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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

func kill(t *testing.T, primary func() (*redistest.Server, error)) {
	t.Helper()
	server, err := primary()
	require.NoError(t, err)
	server.Kill()
}

func sharded(c *redistest.Cluster) bool {
	return c.Servers[0].Do("PUBSUB", "SHARDNUMSUB").Error() == nil
}

// otherPrimary returns a primary that does not serve key.
func otherPrimary(t *testing.T, cluster *redistest.Cluster, key string) (own, other *redistest.Server) {
	t.Helper()
	own, err := cluster.Primary(key)
	require.NoError(t, err)
	if other = cluster.Servers[0]; other == own {
		other = cluster.Servers[1]
	}
	return own, other
}

// cutOffReplicas leaves a primary's replicas unable to log in again.
func cutOffReplicas(t *testing.T, primary *redistest.Server) {
	t.Helper()
	do(t, primary, "ACL", "SETUSER", "default", "-psync", "-sync")
	do(t, primary, "CLIENT", "KILL", "TYPE", "replica")
}
