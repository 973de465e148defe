package manager_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// awaitEntries waits until the servers' tracking tables have n entries in all.
func awaitEntries(t testing.TB, n int, servers ...*redistest.Server) {
	t.Helper()
	eventually(t, "Redis has "+strconv.Itoa(n)+" tracking entries", func() bool { return entries(t, servers...) == n })
}

func entries(t testing.TB, servers ...*redistest.Server) (sum int) {
	t.Helper()
	for _, server := range servers {
		stats, err := server.Info("stats")
		require.NoError(t, err)
		n, err := strconv.Atoi(stats["tracking_total_items"])
		require.NoError(t, err)
		sum += n
	}
	return sum
}

// follow watches the names prefix0 to prefix<n-1> until ctx ends, and passes over what it sees.
func follow(ctx context.Context, m *manager.Manager, prefix string, n int) {
	for i := range n {
		go m.Watch(ctx, prefix+strconv.Itoa(i))(func(manager.Status, error) bool { return true })
	}
}

// exerciseLitter has m watch names of which each has so many entries, and then closes it.
func exerciseLitter(t *testing.T, m *manager.Manager, each int, servers ...*redistest.Server) {
	t.Helper()
	short, end := context.WithCancel(t.Context())
	defer end()
	follow(t.Context(), m, "steady", 10)
	follow(short, m, "short", 300)
	awaitEntries(t, 310*each, servers...)
	end()
	awaitEntries(t, 10*each, servers...)
	require.NoError(t, m.Close(t.Context()))
	require.Zero(t, entries(t, servers...))
	for _, server := range servers {
		require.Zero(t, number(t, server, "DBSIZE"))
	}
}

func TestWatchLeavesNoTrackingEntries(t *testing.T) {
	t.Parallel()
	t.Run("with the documented ACL", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t)
		do(t, server, documentedACL(t, "Letting `Watch`")...)
		exerciseLitter(t, open(t, manager.Config{Prefix: "app:"}, "redis://locks:PASSWORD@"+server.Addr()), 1, server)
	})
	t.Run("on Redlock", func(t *testing.T) {
		slow(t)
		t.Parallel()
		group := startGroup(t, 3)
		exerciseLitter(t, open(t, manager.Config{}, group.URLs()...), len(group), group...)
	})
}
