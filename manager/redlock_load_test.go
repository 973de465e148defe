//go:build load

package manager_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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
