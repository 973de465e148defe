package manager_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// An overload is the size of a scenario. The large ones are under the load tag.
// None is parallel, since they count goroutines.
type overload struct {
	lease     time.Duration
	roundTrip time.Duration
	held      int
	callers   int           // each on a name of its own
	freeze    time.Duration // of the server or its replica
	deaf      bool          // the server lets no message come, so that every waiter asks early
}

func TestWaitersCostNoHolderItsLock(t *testing.T) {
	slow(t)
	overload{lease: 4 * time.Second, roundTrip: 200 * time.Millisecond, held: 100, callers: 3000}.waiters(t)
}

// reach returns the URL of server at the scenario's distance.
func (o overload) reach(t *testing.T, server *redistest.Server) string {
	t.Helper()
	if o.roundTrip == 0 {
		return server.URL()
	}
	proxy := redistest.NewProxy(t, server.Addr())
	proxy.SetDelay(o.roundTrip / 2)
	return proxy.URL()
}

func lockMany(t *testing.T, m *manager.Manager, prefix string, n int, opts ...manager.Option) []*manager.Hold {
	t.Helper()
	holds := make([]*manager.Hold, n)
	crowd(min(n, 4000), n, func(i int) {
		var err error
		holds[i-1], err = m.Lock(context.Background(), prefix+strconv.Itoa(i), opts...)
		assert.NoError(t, err)
	})
	require.False(t, t.Failed())
	return holds
}

// requireKept unlocks holds, none of which may have been lost.
func requireKept(t *testing.T, m *manager.Manager, holds []*manager.Hold) {
	t.Helper()
	require.Zero(t, m.Stats().Lost)
	crowd(min(len(holds), 2000), len(holds), func(i int) { assert.NoError(t, holds[i-1].Unlock()) })
}

// lastFor lets d pass, and fails if there are 100 goroutines beyond others.
// Timers that are firing do not count, so it takes the fewest of each half second.
func lastFor(t *testing.T, d time.Duration, others int) {
	t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		fewest := math.MaxInt
		for next := time.Now().Add(500 * time.Millisecond); time.Now().Before(next); time.Sleep(5 * time.Millisecond) {
			fewest = min(fewest, runtime.NumGoroutine())
		}
		assert.Less(t, fewest-others, 100, "goroutines")
	}
}

// waiters has callers wait, for longer than a lease, for names that another process holds.
func (o overload) waiters(t *testing.T) {
	server := redistest.NewServer(t)
	if o.deaf {
		do(t, server, "ACL", "SETUSER", "default", "resetchannels")
	}
	other := open(t, manager.Config{Timeout: never}, server.URL()) // which is not under test
	taken := lockMany(t, other, "wanted", o.callers, manager.WithFixedLease(never))
	m := open(t, manager.Config{Lease: o.lease}, o.reach(t, server))
	others := runtime.NumGoroutine() + o.callers
	holds := lockMany(t, m, "held", o.held)

	var callers sync.WaitGroup
	var dismissed atomic.Pointer[error]
	for i := range o.callers {
		callers.Go(func() {
			if err := m.Do(t.Context(), "wanted"+strconv.Itoa(i+1), nothing, manager.WithWait(o.lease+4*patience)); err != nil {
				dismissed.Store(&err)
			}
		})
	}
	lastFor(t, o.lease*7/6, others)
	require.Equal(t, o.callers, m.Stats().Waiters)
	requireKept(t, other, taken)
	callers.Wait()
	if err := dismissed.Load(); err != nil {
		require.NoError(t, *err)
	}
	requireKept(t, m, holds)
}

func TestAWaitThatEndsUnsentIsWordedAsOverload(t *testing.T) {
	_, proxy := proxied(t)
	m := warm(t, open(t, manager.Config{Timeout: never}, proxy.URL()))
	proxy.Silence() // a link that carries nothing, and has not failed
	defer proxy.Heal()
	names := 0
	eventually(t, "the flights are all taken", func() bool {
		names++
		_, err := m.Lock(t.Context(), strconv.Itoa(names), manager.WithWait(20*time.Millisecond))
		return errors.Is(err, manager.ErrUnavailable) && strings.Contains(err.Error(), "overload")
	})
}

// The link is slow enough for renewals to fill every flight, and the server is far from busy.
func TestRenewalsShutOutNoNewLock(t *testing.T) {
	slow(t)
	simulate(t, func(t *testing.T, w *world) {
		const lease = 3 * time.Second
		w.roundTrip = 200 * time.Millisecond
		m := reachable(t, w.open(manager.Config{Lease: lease}))
		for i := range 100 {
			goLock(t.Context(), m, "held"+strconv.Itoa(i))
			time.Sleep(lease / 3 / 100) // so that their renewals come evenly
		}
		time.Sleep(lease)
		for i := range 10 {
			require.LessOrEqual(t, timed(func() { lock(t, m, "free"+strconv.Itoa(i)) }), 2*w.roundTrip)
		}
		require.Zero(t, m.Stats().Lost)
	})
}
