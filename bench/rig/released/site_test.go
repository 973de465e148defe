//go:build released

package released_test

import (
	"slices"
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
	servers   redistest.Group
	sentinels redistest.Group
	noNotices bool // its user may not subscribe to them
}

func newSite(servers redistest.Group, urls ...string) site {
	return site{Settings: released.Settings{URLs: urls, Recheck: never}, servers: servers}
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

// eachSite covers each release on the deployments that differ in what they store or publish.
func eachSite(t *testing.T, releases []version, test func(t *testing.T, s site, old version)) {
	t.Parallel()
	for title, start := range map[string]func(*testing.T) site{"standalone": standalone, "cluster": cluster, "redlock": redlock} {
		t.Run(title, func(t *testing.T) { onSite(t, start, releases, test) })
	}
}

// onSite lets the releases take turns, because awaitSleep needs the servers to itself.
func onSite(t *testing.T, start func(*testing.T) site, releases []version, test func(t *testing.T, s site, old version)) {
	t.Parallel()
	s := start(t)
	for _, old := range releases {
		t.Run(string(old), func(t *testing.T) { test(t, s, old) })
	}
}

func (s site) isRedlock() bool { return len(s.URLs) > 1 }

// awaitSleep waits until n processes queue for name, as the observer sees it, and no more scripts
// run. A waiter tries again once it has subscribed, and that attempt must not pass for a wake-up.
func (s site) awaitSleep(t *testing.T, observer *process, name string, n int) {
	t.Helper()
	observer.awaitQueue(t, name, n)
	require.NoError(t, redistest.AwaitSilence(s.servers...))
}

// awaitSettled waits until every Redlock server has as many fields for a lock, so that no grant is
// still on its way when the lock is broken.
func (s site) awaitSettled(t *testing.T, name string) {
	t.Helper()
	if !s.isRedlock() {
		return
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var counts []int64
		for _, server := range s.servers {
			n, err := server.Do("HLEN", s.Prefix+name).AsInt64()
			require.NoError(t, err)
			counts = append(counts, n)
		}
		assert.Len(t, slices.Compact(counts), 1)
	}, patience, 2*time.Millisecond)
}
