//go:build topology

package manager_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// waitElsewhere has another process wait for name until the test ends. While a slot moves, a script
// starts only if all of its keys are there, and the queue is one of them.
func waitElsewhere(t *testing.T, cluster *redistest.Cluster, name string) (granted <-chan struct{}) {
	t.Helper()
	waiter := open(t, manager.Config{}, cluster.URL())
	entered := make(chan struct{})
	go func() {
		_ = waiter.Do(t.Context(), name, func(context.Context) error {
			close(entered)
			return nil
		})
	}()
	primary, err := cluster.Primary(name)
	require.NoError(t, err)
	eventually(t, "the waiter has a place", func() bool {
		queued, _ := primary.Do("EXISTS", scripts.QueueKey(name)).AsBool()
		return queued
	})
	return entered
}

// The node that imports a slot refuses a command with several keys if one is missing, as the
// lock is in the midst of its release.
func TestUnlockOnANodeThatIsImportingTheSlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	held := lock(t, open(t, manager.Config{}, cluster.URL()), "job")
	granted := waitElsewhere(t, cluster, "job")

	require.NoError(t, cluster.MoveSlot("job", func() {
		require.NoError(t, cluster.MoveKeys("job"))
		require.NoError(t, held.Unlock())
	}))
	<-granted
}

// The node that gives up a slot lets no script write a key again that it has removed.
func TestALockChangesOwnerOnANodeThatIsGivingUpTheSlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	m := open(t, manager.Config{}, cluster.URL())

	t.Run("Transfer and Resume", func(t *testing.T) {
		held := lock(t, m, "job")
		granted := waitElsewhere(t, cluster, "job")
		require.NoError(t, cluster.MoveSlot("job", func() {
			ticket, err := held.Transfer(t.Context(), time.Minute)
			require.NoError(t, err)
			held, err = m.Resume(t.Context(), "job", ticket, manager.WithWait(5*time.Second))
			require.NoError(t, err)
		}))
		require.NoError(t, held.Unlock())
		<-granted
	})

	t.Run("a minimum hold", func(t *testing.T) {
		held := lock(t, m, "nightly", manager.WithMinHold(time.Minute))
		waitElsewhere(t, cluster, "nightly")
		var unlocked error
		require.NoError(t, cluster.MoveSlot("nightly", func() { unlocked = held.Unlock() }))
		require.NoError(t, unlocked)

		primary, err := cluster.Primary("nightly")
		require.NoError(t, err)
		left, err := primary.Do("PTTL", "nightly").AsInt64()
		require.NoError(t, err)
		require.Greater(t, time.Duration(left)*time.Millisecond, 40*time.Second)
	})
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
