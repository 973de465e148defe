//go:build topology

package link

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
)

func TestCallsReachEveryPrimaryOfACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	var network redistest.Network
	l, calls := open(t, cluster.URL(), Config{Replicas: 1, ClientOption: network.Carry}), sets("", 60)

	primaries, err := l.Primaries(t.Context())
	require.NoError(t, err)
	require.Len(t, primaries, 3)
	primary, err := cluster.Primary("7")
	require.NoError(t, err)
	require.Equal(t, primary.Addr(), l.Route("7"))

	requireAnswered(t, calls, runAll(t.Context(), l, calls))
	sources, err := primary.Calls("eval")
	require.NoError(t, err)
	require.Equal(t, 1, sources)

	confirm := func(calls []Call) {
		t.Helper()
		results, unconfirmed := confirmed(t.Context(), l, calls, true)
		require.NoError(t, unconfirmed)
		requireAnswered(t, calls, results)
	}
	confirm(calls)
	require.Len(t, network.Sent("WAIT"), 3)

	require.NoError(t, cluster.MoveSlot("7", func() { confirm(append(sets("{7}new", 2), calls[7])) }))
	require.NotEmpty(t, network.Sent("ASKING"))
	confirm(calls)
}

func TestEveryKindOfDialKeepsOnePace(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	for _, server := range cluster.Servers {
		require.NoError(t, server.Do("CONFIG", "SET", "cluster-node-timeout", "60000").Error())
	}
	var network redistest.Network
	l, calls := open(t, cluster.URL(), Config{ClientOption: network.Carry}), sets("", 1)
	node, err := l.Primary(t.Context(), calls[0].Keys[0])
	require.NoError(t, err)
	primary, err := cluster.Primary(calls[0].Keys[0])
	require.NoError(t, err)
	primary.Kill()
	require.ErrorContains(t, runAll(t.Context(), l, calls)[0].Err, "connection refused")

	began, before := time.Now(), network.Dials(node.Addr)
	for time.Since(began) < time.Second {
		_, err := node.Dial(t.Context())
		require.Error(t, err)
		_, err = node.askLayout(t.Context())
		require.Error(t, err)
	}
	require.LessOrEqual(t, network.Dials(node.Addr)-before, int(time.Since(began)/dialPause)+2)
	require.ErrorContains(t, runAll(t.Context(), l, calls)[0].Err, "connection refused")

	require.NoError(t, primary.Restart())
	require.Eventually(t, func() bool { return runAll(t.Context(), l, calls)[0].Err == nil }, time.Minute, time.Millisecond)
}

func TestEachPrimaryIsAPeerOfItsOwn(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	evicting, err := cluster.Primary("0")
	require.NoError(t, err)
	require.NoError(t, evicting.Do("CONFIG", "SET", "maxmemory", "1gb").Error())
	require.NoError(t, evicting.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru").Error())
	for _, l := range []*Link{open(t, cluster.URL(), Config{Logger: slog.New(slog.DiscardHandler)}), lend(t, evicting.Addr())} {
		calls := sets("", 20)
		for i, result := range runAll(t.Context(), l, calls) {
			primary, err := cluster.Primary(calls[i].Keys[0])
			require.NoError(t, errors.Join(err, result.Err))
			require.Equal(t, store.Peer{Kind: store.ClusterNode, RunID: runIDOf(t, primary), Started: result.Peer.Started, Keeps: primary != evicting}, *result.Peer)
		}
	}
}

func TestAHealthyLinkKeepsToTheNodesThatItUses(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	calls := sets("", 1)
	primary, err := cluster.Primary(calls[0].Keys[0])
	require.NoError(t, err)
	var network redistest.Network
	l := open(t, primary.URL(), Config{ClientOption: network.Carry})
	requireAnswered(t, calls, runAll(t.Context(), l, calls))
	s := l.session.Load()
	connected := func() (addrs []string) {
		for node := range s.eachNode {
			if node.connected() {
				addrs = append(addrs, node.Addr)
			}
		}
		return addrs
	}
	for _, server := range cluster.Servers { // as a time of trouble does
		_, err := s.node(server.Addr()).askLayout(t.Context())
		require.NoError(t, err)
	}
	require.Len(t, connected(), len(cluster.Servers))
	for range 20 {
		require.NoError(t, s.refresh())
	}
	require.Equal(t, []string{primary.Addr()}, connected())
	dials := 0
	for _, server := range cluster.Servers {
		dials += network.Dials(server.Addr())
	}
	require.Less(t, dials, len(cluster.Servers)+5, "only a look that is slow dials")
}

func TestARenewalLeavesASilentNodeWhoseSlotsHaveMoved(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	calls := sets("", 1)
	key := calls[0].Keys[0]
	primary, err := cluster.Primary(key)
	require.NoError(t, err)
	// The node stays in the Cluster, and only this link cannot reach it.
	proxy := redistest.NewProxy(t, primary.Addr())
	var network redistest.Network
	network.Move(primary.Addr(), proxy.Addr())
	l := open(t, cluster.URL(), Config{Timeout: time.Second, ClientOption: func(opt *rueidis.ClientOption) {
		network.Carry(opt)
		opt.Dialer.KeepAlive = 100 * time.Millisecond
	}})
	l.Serve(store.Holders{InUse: func() []string { return []string{key} }, Notice: func(string) {}})
	require.Eventually(t, func() bool { return runAll(t.Context(), l, calls)[0].Err == nil }, time.Minute, time.Millisecond)

	proxy.Silence()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	results := make(chan []Result, 1)
	go func() { results <- runAll(ctx, l, calls) }()
	require.NoError(t, cluster.MoveSlot(key, nil))
	requireAnswered(t, calls, <-results)
}
