//go:build topology

package link

import (
	"errors"
	"log/slog"
	"testing"
	"time"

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
			require.Equal(t, store.Peer{Kind: store.ClusterNode, Run: runOf(t, primary), Started: result.Peer.Started, Keeps: primary != evicting}, *result.Peer)
		}
	}
}
