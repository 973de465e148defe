package recipes

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func open(t *testing.T, url string) *manager.Manager {
	t.Helper()
	m, err := manager.Open(url, manager.Config{})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		assert.NoError(t, m.Close(ctx))
	})
	return m
}

func TestAnOwnedLockOutlivesItsProcess(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), redistest.NewServer(t).URL()
	a, b := open(t, url), open(t, url)
	require.NoError(t, LockFor(ctx, a, "state", "alice", time.Hour))
	require.NoError(t, a.Close(ctx))

	var taken *manager.Error
	require.ErrorAs(t, LockFor(ctx, b, "state", "bob", time.Hour), &taken)
	require.ErrorIs(t, taken, manager.ErrNotAcquired)
	require.Equal(t, "alice", taken.Note)

	require.ErrorIs(t, UnlockFor(ctx, b, "state", "bob"), ErrNotOwner)
	require.NoError(t, UnlockFor(ctx, b, "state", "alice"))
	require.ErrorIs(t, UnlockFor(ctx, b, "state", "alice"), ErrNotOwner)
	require.NoError(t, LockFor(ctx, b, "state", "bob", time.Hour))
}

func TestALateUnlockLeavesTheNextOwnerAlone(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		ctx, m := t.Context(), redis.Manager(manager.Config{})
		require.NoError(t, LockFor(ctx, m, "state", "alice", time.Minute))
		redis.Lose("state")
		require.NoError(t, LockFor(ctx, m, "state", "bob", time.Minute))
		require.ErrorIs(t, UnlockFor(ctx, m, "state", "alice"), ErrNotOwner)

		time.Sleep(59 * time.Second)
		require.ErrorIs(t, LockFor(ctx, m, "state", "carol", time.Minute), manager.ErrNotAcquired)
		time.Sleep(3 * time.Second)
		require.NoError(t, LockFor(ctx, m, "state", "carol", time.Minute))
		require.ErrorIs(t, UnlockFor(ctx, m, "state", "bob"), ErrNotOwner)
		require.NoError(t, UnlockFor(ctx, m, "state", "carol"))
	})
}

func TestOneOfManyIDsGetsTheLock(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		ctx := t.Context()
		managers := []*manager.Manager{redis.Manager(manager.Config{}), redis.Manager(manager.Config{})}
		for range 5 {
			winners := make(chan string, 8)
			var callers sync.WaitGroup
			for i := range cap(winners) {
				callers.Go(func() {
					id := fmt.Sprint("client-", i)
					if err := LockFor(ctx, managers[i%2], "state", id, time.Minute); err != nil {
						assert.ErrorIs(t, err, manager.ErrNotAcquired)
						return
					}
					winners <- id
				})
			}
			callers.Wait()
			require.Len(t, winners, 1)
			require.NoError(t, UnlockFor(ctx, managers[0], "state", <-winners))
		}
	})
}

func TestBadInputTakesAndFreesNothing(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		ctx, m := t.Context(), redis.Manager(manager.Config{})
		require.ErrorIs(t, LockFor(ctx, m, "state", "alice", 0), manager.ErrInvalid)
		require.ErrorContains(t, LockFor(ctx, m, "state", "", time.Minute), "empty")
		require.Empty(t, redis.Held())

		hold, err := m.Lock(ctx, "state")
		require.NoError(t, err)
		require.ErrorIs(t, UnlockFor(ctx, m, "state", ""), ErrNotOwner)
		require.NoError(t, hold.Unlock())
	})
}
