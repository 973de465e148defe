//go:build topology

package manager_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// The node that imports a slot refuses a command with several keys if one is missing, as the
// lock is in the midst of its release.
func TestUnlockOnANodeThatIsImportingTheSlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	holder := open(t, manager.Config{}, cluster.URL())
	waiter := open(t, manager.Config{}, cluster.URL())
	held := lock(t, holder, "job")

	waited := make(chan error, 1)
	go func() {
		next, err := waiter.Lock(t.Context(), "job")
		if err == nil {
			err = next.Unlock()
		}
		waited <- err
	}()
	source, err := cluster.Primary("job")
	require.NoError(t, err)
	eventually(t, "the waiter has a place", func() bool {
		queued, _ := source.Do("EXISTS", scripts.QueueKey("job")).AsBool()
		return queued
	})

	require.NoError(t, cluster.MoveSlot("job", func() {
		require.NoError(t, cluster.MoveKeys("job"))
		require.NoError(t, held.Unlock())
	}))
	require.NoError(t, <-waited)
}
