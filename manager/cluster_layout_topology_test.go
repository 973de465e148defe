//go:build topology

package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// halfMove moves key to target, and leaves its slot migrating.
func halfMove(t *testing.T, key string, source, target *redistest.Server) {
	t.Helper()
	id := func(s *redistest.Server) string {
		id, err := do(t, s, "CLUSTER", "MYID").ToString()
		require.NoError(t, err)
		return id
	}
	slot := strconv.Itoa(number(t, source, "CLUSTER", "KEYSLOT", key))
	do(t, target, "CLUSTER", "SETSLOT", slot, "IMPORTING", id(source))
	do(t, source, "CLUSTER", "SETSLOT", slot, "MIGRATING", id(target))
	host, port, _ := net.SplitHostPort(target.Addr())
	do(t, source, "MIGRATE", host, port, key, "0", "10000")
}

// requireRenewedOn waits until h's key, which is on its way to server, is renewed there.
func requireRenewedOn(t *testing.T, h *manager.Hold, server *redistest.Server) {
	t.Helper()
	before := callsOf(t, server, "pexpire")
	eventually(t, "it is renewed where its key is", func() bool {
		require.NoError(t, context.Cause(h.Context()))
		return callsOf(t, server, "pexpire") > before+1
	})
}

func TestARedirectionWithNoHostMeansTheHostThatGaveIt(t *testing.T) {
	t.Parallel()
	if len(list(t, redistest.NewServer(t), "CONFIG", "GET", "cluster-preferred-endpoint-type")) == 0 {
		t.Skip("needs Redis 7")
	}
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		configure(t, server, "cluster-preferred-endpoint-type", "unknown-endpoint")
	}
	// Only the name in the URL leads to the servers, as when they are on another machine.
	remote := func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			port, ok := strings.CutPrefix(addr, "cluster.test:")
			if !ok {
				return nil, syscall.ECONNREFUSED
			}
			return d.DialContext(ctx, "tcp", "127.0.0.1:"+port)
		}
	}
	source, target := otherPrimary(t, cluster, "job")
	m := open(t, manager.Config{Lease: 3 * time.Second, ClientOption: remote}, strings.Replace(source.URL(), "127.0.0.1", "cluster.test", 1))
	h := lock(t, m, "job")
	halfMove(t, "job", source, target)
	requireRenewedOn(t, h, target)
}

func TestAHoldFollowsItsSlotToANodeThatHasNoneYet(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	source, _ := otherPrimary(t, cluster, "job")
	added := redistest.Must(t, cluster.StartEmptyShard)
	cfg := manager.Config{Lease: 3 * time.Second, Replicas: 1}
	holds := map[string]*manager.Hold{
		"{job}:own":  lock(t, open(t, cfg, cluster.URL()), "{job}:own"),
		"{job}:lent": lock(t, lend(t, cfg, cluster.URL()), "{job}:lent"),
	}
	for key := range holds {
		halfMove(t, key, source, added[0])
	}
	for moved := time.Now(); time.Since(moved) < cfg.Lease; {
		for _, h := range holds {
			requireRenewedOn(t, h, added[0])
		}
	}
}

func TestAFailedShardFailsListAndPing(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		configure(t, server, "cluster-require-full-coverage", "no", "cluster-replica-no-failover", "yes")
	}
	failed, healthy := otherPrimary(t, cluster, "job")
	failed.Kill()
	eventually(t, "the others agree that it has failed", func() bool {
		nodes, _ := do(t, healthy, "CLUSTER", "NODES").ToString()
		return strings.Contains(strings.ReplaceAll(nodes, ",nofailover", ""), "master,fail ")
	})
	for _, m := range []*manager.Manager{open(t, manager.Config{}, healthy.URL()), lend(t, manager.Config{}, healthy.URL())} {
		requirePingSays(t, m, failed.Addr())
		_, err := listNames(t, m)
		require.ErrorContains(t, err, failed.Addr())
	}
}

func TestAnIdleManagerLeavesTheClusterAloneAndStillFollowsAFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, cluster.URL())
	requireFree(t, m, "job")
	asked := func() int { return strings.Count(strings.Join(network.Sent("CLUSTER"), ""), "\r\nCLUSTER\r\n") }
	time.Sleep(time.Second) // for a look that had begun
	before := asked()
	time.Sleep(4 * time.Second)
	require.Equal(t, before, asked())

	old, _ := otherPrimary(t, cluster, "job")
	require.NoError(t, cluster.Failover("job"))
	old.Kill()
	requireFree(t, m, "job")
}

func TestListWhileASlotIsMoving(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	m := open(t, manager.Config{Lease: never}, cluster.URL())
	source, target := otherPrimary(t, cluster, "job")
	lock(t, m, "{job}:stays")
	lock(t, m, "{job}:moves")
	do(t, source, "HSET", "{job}:data", "field", "value")
	halfMove(t, "{job}:moves", source, target)
	names, err := listNames(t, m)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"{job}:stays", "{job}:moves"}, names)
	crash(t, m)
}

// giveSlot moves the slot of a key that does not exist.
func giveSlot(t *testing.T, cluster *redistest.Cluster, key string, from, to *redistest.Server) {
	t.Helper()
	id, err := do(t, to, "CLUSTER", "MYID").ToString()
	require.NoError(t, err)
	slot := strconv.Itoa(number(t, to, "CLUSTER", "KEYSLOT", key))
	halfMove(t, key, from, to)
	for _, server := range append([]*redistest.Server{to, from}, cluster.Servers...) {
		server.Do("CLUSTER", "SETSLOT", slot, "NODE", id) // a replica refuses, and hears of it by itself
	}
}

func TestALentClientReachesANodeThatWasAddedLater(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	m := lend(t, manager.Config{}, cluster.URL())
	requireFree(t, m, "other")
	source, _ := otherPrimary(t, cluster, "job")
	added := redistest.Must(t, cluster.StartEmptyShard)
	giveSlot(t, cluster, "job", source, added[0])
	// The manager learns the layout first, so no redirection tells the client.
	eventually(t, "the manager knows the node", func() bool {
		err := listError(t.Context(), m)
		return err != nil && strings.Contains(err.Error(), added[0].Addr())
	})
	lock(t, m, "job")
	require.Equal(t, 1, number(t, added[0], "EXISTS", "job"))
}

func TestASeedThatHasLeftTheClusterIsPassedOver(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	left := redistest.Must(t, redistest.StartOneNodeCluster)
	do(t, left, "CLUSTER", "RESET")
	m := open(t, manager.Config{}, left.URL()+"?addr="+cluster.Servers[0].Addr())
	lock(t, m, "job")
	require.Contains(t, listed(t, m, ""), "job")
	require.ErrorContains(t, listError(t.Context(), open(t, manager.Config{}, left.URL())), "no slots")
}

func TestNoticesLeaveANodeThatHasLeftTheLayout(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	added := redistest.Must(t, cluster.StartEmptyShard)
	m := open(t, manager.Config{}, added[0].URL())
	channel := m.Stats().Process // of its notices
	source, _ := otherPrimary(t, cluster, channel)
	giveSlot(t, cluster, channel, source, added[0])
	lock(t, m, "job").Wanted()
	listens := func(s *redistest.Server) bool { return len(list(t, s, "PUBSUB", "CHANNELS", "actorlock/*")) > 0 }
	eventually(t, "it listens", func() bool { return listens(added[0]) })

	giveSlot(t, cluster, channel, added[0], source)
	eventually(t, "it listens elsewhere", func() bool { return m.Ping(t.Context()) == nil && listens(source) && !listens(added[0]) })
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
