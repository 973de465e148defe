//go:build load

package manager_test

import (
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

// These tests run at a fifth of the default lease, and a tenth of the default Timeout.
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
	holds := map[string]*manager.Hold{}
	for name, m := range map[string]*manager.Manager{
		"Open":     open(t, cfg, one.URL()),
		"New":      lend(t, cfg, one.URL()),
		"Replicas": open(t, confirmed, replicated.URL()),
		"Redlock":  open(t, cfg, group.URLs()...),
		"Cluster":  open(t, cfg, cluster.URL()),
		"Sentinel": open(t, cfg, sentinel.URL()),
	} {
		holds[name] = lock(t, m, name)
	}
	for _, proxy := range proxies {
		proxy.SetDelay(5 * lateTimeout / 2)
	}
	time.Sleep(3 * lateLease)
	for name, h := range holds {
		assert.NoError(t, h.Err(), name)
	}
	for _, proxy := range proxies {
		proxy.SetDelay(0)
	}
}

// A holder's process computes so much that each of its goroutines waits seconds for its turn.
func TestLoadOfAProcessThatIsShortOfCPU(t *testing.T) {
	// Go runs each busy goroutine for 10 ms at least, so a round takes several Timeouts.
	const busy = 40
	m := reachable(t, open(t, manager.Config{Lease: lateLease, Timeout: lateTimeout}, redistest.NewServer(t).URL()))
	h := lock(t, m, "job")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var over atomic.Bool
	var computing sync.WaitGroup
	for range busy {
		computing.Go(func() {
			for !over.Load() {
				_ = time.Now()
			}
		})
	}
	select {
	case <-time.After(2 * lateLease):
	case <-h.Context().Done():
	}
	over.Store(true)
	computing.Wait()
	require.NoError(t, h.Err())
	require.Positive(t, m.Stats().FailedRenewals, "no renewal was late")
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
