//go:build topology

package manager_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// watchThrough checks that hints go on after each move, since Recheck is of no help.
func watchThrough(t *testing.T, url string, moves ...func() error) {
	cfg := manager.Config{Recheck: never, Lease: never}
	sights := watch(t.Context(), open(t, cfg, url), "job")
	awaitSight(t, sights, isFree)
	for _, move := range moves {
		require.NoError(t, move())
		m := open(t, cfg, url) // one that never knew the old primary
		for range 2 {          // the first may be found by the look that follows a gap
			h := lock(t, m, "job", manager.WithNote("held"))
			awaitSight(t, sights, noted("held"))
			unlockEach(t, h)
			awaitSight(t, sights, isFree)
		}
	}
}

func TestWatchFollowsItsKeyAroundACluster(t *testing.T) {
	t.Parallel()
	c := redistest.Must(t, redistest.StartCluster)
	watchThrough(t, c.URL(), func() error { return c.MoveSlot("job", nil) }, func() error { return c.Failover("job") })
}

func TestWatchFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	watchThrough(t, group.URL(), group.Failover)
}

func TestWatchLeavesNoTrackingEntriesOnACluster(t *testing.T) {
	t.Parallel()
	c := redistest.Must(t, redistest.StartCluster)
	exerciseSweep(t, open(t, manager.Config{}, c.URL()), 1, c.Servers...)
}

func TestASilentShardIsAnOutageOnlyForItsOwnNames(t *testing.T) {
	t.Parallel()
	c := redistest.Must(t, redistest.StartCluster)
	frozen, err := c.Primary(watched(0))
	require.NoError(t, err)
	all := watchMany(t, open(t, manager.Config{}, c.URL()), 30)
	awaitEntries(t, len(all), c.Servers...)
	var there, elsewhere []<-chan sight
	for i, sights := range all {
		primary, err := c.Primary(watched(i))
		require.NoError(t, err)
		if primary == frozen {
			there = append(there, sights)
		} else {
			elsewhere = append(elsewhere, sights)
		}
	}
	for _, server := range c.Servers {
		do(t, server, "CONFIG", "SET", "cluster-node-timeout", "60000") // or the whole Cluster would go down
	}

	frozen.Freeze()
	defer frozen.Thaw()
	for _, sights := range there {
		requireOnly(t, receive(t, sights).err, manager.ErrUnavailable)
	}
	frozen.Thaw()
	for _, sights := range there {
		awaitSight(t, sights, isFree)
	}
	for _, sights := range elsewhere {
		require.Empty(t, sights)
	}
}
