package recipes

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// heldAfterAbandoning calls Lock as golang-migrate does: on a goroutine that it leaves behind
// after 15 s. It returns what is locked once the holder that was in the way has gone.
func heldAfterAbandoning(t *testing.T, redis *managertest.Server, locker *manager.Locker) []string {
	hold, err := redis.Manager(manager.Config{}).Lock(t.Context(), "migrate")
	require.NoError(t, err)
	go func() { _ = locker.Lock(context.Background(), "migrate") }()
	time.Sleep(15 * time.Second)

	require.NoError(t, hold.Unlock())
	time.Sleep(time.Minute)
	return redis.Held()
}

func TestAnAbandonedCallGetsTheLockAndKeepsIt(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		m := redis.Manager(manager.Config{})
		require.Equal(t, []string{"migrate"}, heldAfterAbandoning(t, redis, m.Locker()))
	})
}

func TestWithWaitEndsTheCallBeforeItIsAbandoned(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		m := redis.Manager(manager.Config{})
		locker := m.Locker(manager.WithWait(10 * time.Second)) // golang-migrate gives up after 15 s
		require.Empty(t, heldAfterAbandoning(t, redis, locker))
	})
}
