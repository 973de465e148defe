package manager_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestOnlyConfirmedWritesCount(t *testing.T) {
	slow(t)
	t.Parallel()
	primary, replica, link := replicated(t)
	cfg := manager.Config{Replicas: 1, Timeout: time.Second}
	a, b := open(t, cfg, primary.URL()), open(t, cfg, primary.URL())
	h := lock(t, a, "held", manager.WithRenewedLease(3*time.Second))
	require.Equal(t, 1, number(t, replica, "EXISTS", "held"))

	link.Silence()
	requireTaken(t, b, "held") // a refusal needs no confirmation
	_, err := a.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "0 of 1 replicas")
	eventually(t, "the grant is undone", func() bool { return number(t, primary, "EXISTS", "job") == 0 })
	requireEnds(t, h.Context(), manager.ErrLost) // though the primary renewed it every time

	link.Heal()
	contend(t, []*manager.Manager{a, b}, 5, 5)
	awaitClean(t, primary, a, b)
}

func TestConfirmationTakesFewConnections(t *testing.T) {
	t.Parallel()
	primary, _, _ := replicated(t)
	m := open(t, manager.Config{Replicas: 1, Timeout: patience}, primary.URL())
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() { assert.NoError(t, m.Do(t.Context(), strconv.Itoa(i), nothing)) })
	}
	callers.Wait()
	info, err := primary.Info("clients")
	require.NoError(t, err)
	clients, err := strconv.Atoi(info["connected_clients"])
	require.NoError(t, err)
	require.LessOrEqual(t, clients, 8+1+1, "for WAIT, for the rest, and for asking")
}

func TestTokensRiseOverAFailoverThatLosesWrites(t *testing.T) {
	t.Parallel()
	primary, replica, link := replicated(t)
	confirmed := open(t, manager.Config{Replicas: 1}, primary.URL())
	require.NoError(t, confirmed.Do(t.Context(), "job", nothing, manager.WithFence()))
	eventually(t, "the replica sees the release", func() bool { return number(t, replica, "EXISTS", "job") == 0 })

	link.Refuse() // from here the replica's counter is stale
	old := lock(t, open(t, manager.Config{}, primary.URL()), "job", manager.WithFence())
	primary.Kill()
	do(t, replica, "REPLICAOF", "NO", "ONE")
	time.Sleep(5 * time.Millisecond) // the shortest failover that tokens allow for
	promoted := open(t, manager.Config{}, replica.URL())
	h := lock(t, promoted, "job", manager.WithFence())
	require.NoError(t, old.Err(), "two holders: this is what Config.Replicas is for")
	require.Greater(t, h.Fence(), old.Fence())

	require.NoError(t, h.Unlock())
	do(t, replica, "FLUSHALL")
	require.Greater(t, lock(t, promoted, "job", manager.WithFence()).Fence(), h.Fence())
}
