//go:build load

package manager_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A gallery is many watches of free names, each with a goroutine as its caller.
type gallery struct {
	statuses, outages atomic.Int64 // yielded so far
	mostGoroutines    int          // that await has seen
	firstOutage       chan error
	stop              func()
}

func watchAll(t *testing.T, m *manager.Manager, n int) *gallery {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	g := &gallery{firstOutage: make(chan error, 1), stop: func() {
		cancel()
		callers.Wait()
	}}
	for i := range n {
		callers.Go(func() {
			for _, err := range m.Watch(ctx, strconv.Itoa(i)) {
				if err == nil {
					g.statuses.Add(1)
				} else if g.outages.Add(1) == 1 {
					g.firstOutage <- err
				}
			}
		})
	}
	return g
}

func (g *gallery) await(t *testing.T, what string, f func() bool) {
	t.Helper()
	for deadline := time.Now().Add(4 * patience); !f(); time.Sleep(20 * time.Millisecond) {
		g.mostGoroutines = max(g.mostGoroutines, runtime.NumGoroutine())
		require.True(t, time.Now().Before(deadline), "timed out until %s", what)
	}
}

func TestLoadOfWatches(t *testing.T) {
	t.Run("on loopback", watchLoad{names: 100_000, servers: 1, freeze: true}.run)
	t.Run("far away", watchLoad{names: 15_000, servers: 1, roundTrip: 200 * time.Millisecond}.run)
	t.Run("far away and polled", watchLoad{names: 15_000, servers: 1, roundTrip: 200 * time.Millisecond, polled: true}.run)
	t.Run("on Redlock", watchLoad{names: 10_000, servers: 3}.run)
}

// A watchLoad watches names beside held locks, for longer than their lease.
type watchLoad struct {
	names, servers int
	roundTrip      time.Duration
	polled         bool // no key may be tracked
	freeze         bool // it ends with a real outage
}

func (load watchLoad) run(t *testing.T) {
	const lease = 4 * time.Second
	group := startGroup(t, load.servers)
	var urls []string
	for _, server := range group {
		if load.polled {
			do(t, server, "ACL", "SETUSER", "default", "-client")
		}
		urls = append(urls, overload{roundTrip: load.roundTrip}.reach(t, server))
	}
	m := open(t, manager.Config{Lease: lease}, urls...)
	holds := lockMany(t, m, "held", 100)
	others := runtime.NumGoroutine() + 100
	if load.servers > 1 {
		others += 1024 * load.servers // a read on Redlock has a goroutine for each server
	}

	began := time.Now()
	g := watchAll(t, m, load.names)
	defer g.stop()
	g.await(t, "each has a status", func() bool { return g.statuses.Load() >= int64(load.names) })
	t.Logf("each had a status after %v", time.Since(began))
	g.await(t, "a lease has passed, and all are tracked", func() bool {
		return time.Since(began) > lease*5/4 && (load.polled || entries(t, group...) == load.names*load.servers)
	})
	if len(g.firstOutage) > 0 {
		t.Fatalf("%d false outages, the first of them: %v", g.outages.Load(), <-g.firstOutage)
	}
	requireKept(t, m, holds)
	if load.freeze {
		g.outlast(t, group[0], load.names)
	}
	t.Logf("%d goroutines at most", g.mostGoroutines)
	require.LessOrEqual(t, g.mostGoroutines, others+2*load.names)

	require.NoError(t, m.Close(t.Context()))
	require.Zero(t, entries(t, group...))
}

// outlast freezes the server until every watch has said so.
func (g *gallery) outlast(t *testing.T, server *redistest.Server, names int) {
	server.Freeze()
	defer server.Thaw()
	frozen := time.Now()
	g.await(t, "each has yielded the outage", func() bool { return g.outages.Load() >= int64(names) })
	require.Less(t, time.Since(frozen), patience, "until each had yielded the outage")
	eachForItself := time.Duration(names/4096) * 2 * time.Second // a Timeout for each window of reads
	require.Less(t, time.Since(frozen), eachForItself)
	server.Thaw()
	g.await(t, "each has a status again", func() bool { return g.statuses.Load() >= 2*int64(names) })
	g.await(t, "all are tracked, once each", func() bool { return entries(t, server) == names })
	require.EqualValues(t, names, g.outages.Load())
}
