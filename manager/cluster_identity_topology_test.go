//go:build topology

package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestAReplicasAddressLeadsNobodyToAnotherCluster(t *testing.T) {
	t.Parallel()
	ours, stranger := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	holder := open(t, manager.Config{}, ours.URL())
	h := lock(t, holder, "job")
	var rivals []*manager.Manager
	for range 10 {
		rivals = append(rivals, warm(t, open(t, manager.Config{ClientOption: network.Carry}, ours.URL())))
	}
	for _, replica := range ours.Servers[3:] {
		network.Move(replica.Addr(), stranger.Addr())
		replica.Kill()
	}

	// Ping looks at the layout every half second, and asks the nodes in a new order each time.
	for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(100 * time.Millisecond) {
		for _, m := range rivals {
			require.NoError(t, m.Ping(t.Context()))
			requireTaken(t, m, "job")
		}
	}
	require.Zero(t, callsOf(t, stranger, "eval", "evalsha"))
	require.NoError(t, h.Unlock())
}

func TestAStrangerAtAPrimarysAddressIsSentNoScript(t *testing.T) {
	t.Parallel()
	ours, stranger := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	h := lock(t, open(t, manager.Config{}, ours.URL()), "job")
	rival := warm(t, open(t, manager.Config{ClientOption: network.Carry}, ours.URL()))
	primary, _ := otherPrimary(t, ours, "job")
	awaitReplicated(t, primary)
	network.Move(primary.Addr(), stranger.Addr())
	primary.Kill()

	eventually(t, "the replica has taken over", func() bool {
		_, err := rival.TryLock(t.Context(), "job")
		require.Error(t, err, "two holders")
		return isTaken(err)
	})
	require.Zero(t, callsOf(t, stranger, "eval", "evalsha"))
	require.NoError(t, h.Err())
}

func TestTheURLIntroducesAClusterThatHasBeenSetUpAnew(t *testing.T) {
	t.Parallel()
	old, anew := redistest.Must(t, redistest.StartOneNodeCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, old.URL()))
	network.Move(old.Addr(), anew.Addr())
	old.Kill()
	for i := range 3 {
		lock(t, m, strconv.Itoa(i))
	}
	require.Equal(t, 3, number(t, anew, "DBSIZE"))
}

// farFrom has the host cluster.test lead to the servers of this machine. Its own loopback
// leads to local instead, whatever the port.
func farFrom(local string) func(*rueidis.ClientOption) {
	return func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			if port, far := strings.CutPrefix(addr, "cluster.test:"); far {
				return d.DialContext(ctx, "tcp", "127.0.0.1:"+port)
			}
			return d.DialContext(ctx, "tcp", local)
		}
	}
}

func TestANodeThatAnnouncesItsLoopbackIsNotSoughtOnOurs(t *testing.T) {
	t.Parallel()
	cluster, local := redistest.Must(t, redistest.StartCluster), redistest.NewServer(t)
	lock(t, open(t, manager.Config{}, cluster.URL()), "job")
	_, seed := otherPrimary(t, cluster, "job")
	far := open(t, manager.Config{ClientOption: farFrom(local.Addr())}, strings.Replace(seed.URL(), "127.0.0.1", "cluster.test", 1))
	requireTaken(t, far, "job")
	require.Zero(t, callsOf(t, local, "eval", "evalsha"))
}

func TestANodeThatHasNoHostNameToAnnounceIsAtTheHostThatWasAsked(t *testing.T) {
	t.Parallel()
	local := redistest.NewServer(t)
	if len(list(t, local, "CONFIG", "GET", "cluster-preferred-endpoint-type")) == 0 {
		t.Skip("needs Redis 7")
	}
	cluster := redistest.Must(t, redistest.StartCluster)
	lock(t, open(t, manager.Config{}, cluster.URL()), "job")
	_, seed := otherPrimary(t, cluster, "job")
	configure(t, seed, "cluster-preferred-endpoint-type", "hostname") // so it announces "?"
	far := open(t, manager.Config{ClientOption: farFrom(local.Addr())}, strings.Replace(seed.URL(), "127.0.0.1", "cluster.test", 1))
	requireTaken(t, far, "job")
}

func TestAPlainServerAtANodesAddressGrantsNoLock(t *testing.T) {
	t.Parallel()
	cluster, plain := redistest.Must(t, redistest.StartCluster), redistest.NewServer(t)
	own, seed := otherPrimary(t, cluster, "job")
	var network redistest.Network
	network.Move(own.Addr(), plain.Addr())
	m := open(t, manager.Config{ClientOption: network.Carry}, seed.URL())
	for _, err := range []error{errorOf(m.TryLock(t.Context(), "job")), m.Ping(t.Context())} {
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "names "+own.Addr())
	}
	require.Zero(t, callsOf(t, plain, "eval", "evalsha"))
}

func TestANodeThatCannotBeReachedIsNamedWithTheOneThatAnnouncedIt(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	own, seed := otherPrimary(t, cluster, "job")
	silent := redistest.NewProxy(t, own.Addr())
	silent.Silence()
	var network redistest.Network
	network.Move(own.Addr(), silent.Addr())
	m := open(t, manager.Config{ClientOption: network.Carry}, seed.URL())
	requireFailedDialsSay(t, m, silent, " names "+own.Addr())
}

func TestAPrimaryIsFoundAgainAfterItsAddressHasGoneToASibling(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	own, sibling := otherPrimary(t, cluster, "job")
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, cluster.URL())
	h := lock(t, m, "job")
	network.Move(own.Addr(), sibling.Addr())
	do(t, own, "CLIENT", "KILL", "TYPE", "normal")
	requireOnly(t, errorOf(m.TryLock(t.Context(), "{job}:next")), manager.ErrUnavailable)

	_, port, _ := net.SplitHostPort(redistest.NewProxy(t, own.Addr()).Addr())
	if own.Do("CONFIG", "SET", "cluster-announce-port", port).Error() != nil {
		t.Skip("this server cannot announce another port while it runs")
	}
	require.NoError(t, lock(t, m, "{job}:next").Unlock())
	require.NoError(t, h.Unlock())
}

func TestASilentPrimaryKeepsNoDeafHolderFromFindingABreakOnAnother(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		configure(t, server, "cluster-node-timeout", "60000")
		do(t, server, "ACL", "SETUSER", "deaf", "on", ">PASSWORD", "~*", "resetchannels", "+@all")
	}
	cfg := manager.Config{Lease: never, Timeout: never}
	m := open(t, cfg, strings.Replace(cluster.URL(), "//", "//deaf:PASSWORD@", 1))
	h := lock(t, m, "job")
	own, silent := otherPrimary(t, cluster, "job")
	for i := 0; number(t, silent, "DBSIZE") == 0; i++ {
		lock(t, m, strconv.Itoa(i))
	}
	awaitPolls := func() {
		before := callsOf(t, own, "evalsha")
		eventually(t, "it polls", func() bool { return callsOf(t, own, "evalsha") > before+3 })
	}
	awaitPolls() // so its subscription has been refused, and is not left waiting on the frozen node
	silent.Freeze()
	defer silent.Thaw()
	awaitPolls()
	do(t, own, "DEL", "job")
	requireEnds(t, h.Context(), manager.ErrLost)
}

func TestANewProcessGoesByMostOfItsURL(t *testing.T) {
	t.Parallel()
	ours, stranger := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	lock(t, open(t, manager.Config{}, ours.URL()), "job")
	split := "redis://" + stranger.Addr() + "," + ours.Servers[0].Addr()
	cfg := manager.Config{Timeout: patience}
	requireTaken(t, open(t, cfg, split+","+ours.Servers[1].Addr()), "job")

	_, err := open(t, cfg, split).TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "two Clusters")
	require.Zero(t, callsOf(t, stranger, "eval", "evalsha"))
}
