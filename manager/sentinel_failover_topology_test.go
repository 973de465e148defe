//go:build topology

package manager_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

func TestAPlannedSentinelFailoverLosesNoLockAndStrandsNoName(t *testing.T) {
	group := redistest.Must(t, redistest.StartSentinel)
	m := warm(t, open(t, manager.Config{}, group.URL()))
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for caller := range 10 {
		callers.Go(func() {
			// Each lock has a name of its own, so that one which is stranded stays to be seen.
			for i := 0; ctx.Err() == nil; i++ {
				assert.NoError(t, m.Do(t.Context(), fmt.Sprint(caller, "/", i), func(context.Context) error {
					time.Sleep(50 * time.Millisecond)
					return nil
				}, manager.WithWait(patience)))
			}
		})
	}
	require.NoError(t, group.Failover())
	promoted, err := group.Primary()
	require.NoError(t, err)
	before := callsOf(t, promoted, "evalsha")
	eventually(t, "the callers use the new primary", func() bool { return callsOf(t, promoted, "evalsha") > before+50 })
	stop()
	callers.Wait()
	awaitClean(t, promoted, m)
}
