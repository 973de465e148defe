//go:build load

package manager_test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// These are a fifth of the default lease, and a tenth of the default Timeout.
const lateLease, lateTimeout = 6 * time.Second, 200 * time.Millisecond

func TestLoadOnServersThatAnswerLate(t *testing.T) {
	one, replicated, group := redistest.NewServer(t), redistest.NewServer(t), startGroup(t, 3)
	redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(replicated.Addr()) })
	cluster, sentinel := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartSentinel)

	var network redistest.Network
	var proxies []*redistest.Proxy
	for _, server := range slices.Concat(group, redistest.Group{one, replicated}, cluster.Servers, sentinel.Servers, sentinel.Sentinels) {
		proxy := redistest.NewProxy(t, server.Addr())
		network.Move(server.Addr(), proxy.Addr())
		proxies = append(proxies, proxy)
	}
	cfg := manager.Config{Lease: lateLease, Timeout: lateTimeout, ClientOption: network.Carry}
	confirmed := cfg
	confirmed.Replicas = 1
	managers := map[string]*manager.Manager{
		"Open":              open(t, cfg, one.URL()),
		"New":               lend(t, cfg, one.URL()),
		"Replicas":          open(t, confirmed, replicated.URL()),
		"New with Replicas": lend(t, confirmed, replicated.URL()),
		"Redlock":           open(t, cfg, group.URLs()...),
		"Cluster":           open(t, cfg, cluster.URL()),
		"Sentinel":          open(t, cfg, sentinel.URL()),
	}
	// The holds are taken one by one, so their renewals fall due at all times, and not together.
	const holdsEach = 100
	for i := range holdsEach {
		for name, m := range managers {
			lock(t, m, name+strconv.Itoa(i))
		}
		time.Sleep(lateLease / 3 / holdsEach)
	}
	for _, proxy := range proxies {
		proxy.SetDelay(5 * lateTimeout / 2)
	}

	// Meanwhile new callers come all the time, and time out.
	late, cancel := context.WithTimeout(t.Context(), 3*lateLease)
	defer cancel()
	var callers sync.WaitGroup
	for name, m := range managers {
		callers.Go(func() {
			for i := 0; late.Err() == nil; i++ {
				callers.Go(func() { _ = m.Do(late, name+" late "+strconv.Itoa(i), nothing, manager.WithWait(lateTimeout)) })
				time.Sleep(lateTimeout / 4)
			}
		})
	}
	callers.Wait()
	for name, m := range managers {
		assert.Zero(t, m.Stats().Lost, name)
	}
	for _, proxy := range proxies {
		proxy.SetDelay(0)
	}
}

// The holders compute so much that each goroutine of their process waits seconds for its turn. They
// ask all the while whether they still hold, so Go often preempts them inside the library.
func TestLoadOfAProcessThatIsShortOfCPU(t *testing.T) {
	const holders, leaseAndAHalf, defaultTimeout = 200, 45 * time.Second, 2 * time.Second
	m := reachable(t, open(t, manager.Config{}, redistest.NewServer(t).URL()))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	end := time.Now().Add(leaseAndAHalf)
	var starved atomic.Bool
	compute := func(ctx context.Context, h *manager.Hold) {
		for last := time.Now(); last.Before(end) && ctx.Err() == nil && h.Err() == nil; {
			now := time.Now()
			if now.Sub(last) > defaultTimeout {
				starved.Store(true)
			}
			last = now
		}
	}

	var holding, computing sync.WaitGroup
	holding.Add(holders)
	for i := range holders {
		computing.Go(func() {
			name := strconv.Itoa(i)
			entered := sync.OnceFunc(holding.Done)
			defer entered()
			err := m.Do(t.Context(), name, func(ctx context.Context) error {
				entered()
				holding.Wait()
				compute(ctx, manager.FromContext(ctx, name))
				return ctx.Err()
			})
			assert.NoError(t, err)
		})
	}
	computing.Wait()
	require.True(t, starved.Load(), "no goroutine waited for longer than a Timeout")
	require.Zero(t, m.Stats().Lost)
}

func TestLoadOfNewNamesCostsNoHold(t *testing.T) {
	flood := overload{lease: 3 * time.Second, held: 1000, callers: 20_000}.flood
	t.Run("one server", func(t *testing.T) { flood(t, redistest.NewServer(t).URL()) })
	t.Run("Redlock", func(t *testing.T) { flood(t, startGroup(t, 5).URLs()...) })
	t.Run("Cluster", func(t *testing.T) { flood(t, redistest.Must(t, redistest.StartCluster).URL()) })
}

// flood has all callers arrive at once, each for a new name, again and again for two leases.
func (o overload) flood(t *testing.T, urls ...string) {
	m := open(t, manager.Config{Lease: o.lease}, urls...)
	holds := lockMany(t, m, "held", o.held)
	for wave, end := 0, time.Now().Add(2*o.lease); time.Now().Before(end); wave++ {
		var callers sync.WaitGroup
		start := make(chan struct{})
		for i := range o.callers {
			callers.Go(func() {
				<-start
				h, err := m.Lock(t.Context(), strconv.Itoa(wave*o.callers+i), manager.WithFixedLease(never))
				if assert.NoError(t, err) {
					_ = h.Unlock() // which may give up waiting for its release
				}
			})
		}
		began := time.Now()
		close(start)
		callers.Wait()
		t.Logf("wave %d took %v; %d holds are lost", wave, time.Since(began), m.Stats().Lost)
	}
	require.Zero(t, m.Stats().FailedRenewals)
	requireKept(t, m, holds)
}
