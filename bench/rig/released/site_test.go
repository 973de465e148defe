//go:build released

package released_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/released"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A site is a deployment of Redis, and how to use it. Its managers never recheck, so their waiters
// move only on a message or at the end of the holder's lease.
type site struct {
	released.Settings
	servers redistest.Group
}

func newSite(servers redistest.Group, urls ...string) site {
	return site{released.Settings{URLs: urls, Recheck: never}, servers}
}

func standalone(t *testing.T) site {
	server := redistest.NewServer(t)
	return newSite(redistest.Group{server}, server.URL())
}

func cluster(t *testing.T) site {
	c := redistest.Must(t, redistest.StartCluster)
	return newSite(c.Servers, c.URL())
}

func redlock(t *testing.T) site {
	group := redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(3) })
	return newSite(group, group.URLs()...)
}

// eachSite covers the deployments that differ in what they store or publish.
func eachSite(t *testing.T, test func(*testing.T, site)) {
	t.Run("standalone", func(t *testing.T) { test(t, standalone(t)) })
	t.Run("cluster", func(t *testing.T) { test(t, cluster(t)) })
	t.Run("redlock", func(t *testing.T) { test(t, redlock(t)) })
}

// awaitSleep waits until n processes queue for name, as the observer sees it, and no more scripts
// run. A waiter tries again once it has subscribed, and that attempt must not pass for a wake-up.
func (s site) awaitSleep(t *testing.T, observer *process, name string, n int) {
	t.Helper()
	observer.awaitQueue(t, name, n)
	last := -1
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		scripts := 0
		for _, server := range s.servers {
			calls, err := server.Calls("eval", "evalsha")
			require.NoError(t, err)
			scripts += calls
		}
		assert.Equal(t, last, scripts)
		last = scripts
	}, patience, 50*time.Millisecond)
}
