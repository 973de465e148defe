package manager_test

import (
	"context"
	"crypto/tls"
	"math"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// dialThrough has wrap see each connection that a manager dials.
func dialThrough(wrap func(net.Conn) net.Conn) func(*rueidis.ClientOption) {
	return func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			conn, err := d.DialContext(ctx, "tcp", addr)
			if err != nil {
				return nil, err
			}
			return wrap(conn), nil
		}
	}
}

func overSlowLink(t *testing.T, f func(t *testing.T, a, b *manager.Manager)) {
	simulate(t, func(t *testing.T, w *world) { f(t, w.open(manager.Config{}), w.open(manager.Config{})) })
}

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

// requirePaced watches the dials of addr for a while.
func requirePaced(t *testing.T, network *redistest.Network, addr string) {
	t.Helper()
	began, before := time.Now(), network.Dials(addr)
	time.Sleep(2 * time.Second)
	dials := network.Dials(addr) - before
	require.Positive(t, dials)
	require.LessOrEqual(t, float64(dials), 10*time.Since(began).Seconds())
}

// pester keeps callers trying names of their own until the test ends.
func pester(t *testing.T, m *manager.Manager) {
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for i := range 20 {
		callers.Go(func() {
			for t.Context().Err() == nil {
				_ = m.Do(t.Context(), "pest"+strconv.Itoa(i), nothing, manager.WithWait(0))
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
}

// proxied starts a real server, and a proxy in front of it.
func proxied(t *testing.T) (*redistest.Server, *redistest.Proxy) {
	t.Helper()
	server := redistest.NewServer(t)
	return server, redistest.NewProxy(t, server.Addr())
}

// running matches a script call that carries an operation.
func running(op string) func([]string) bool {
	return func(args []string) bool {
		return args[0] == "EVALSHA" && strings.Contains(strings.Join(args, " "), `"op":"`+op+`"`)
	}
}

// faulty returns a manager behind a proxy, and another with a healthy link.
func faulty(t *testing.T, cfg manager.Config) (server *redistest.Server, proxy *redistest.Proxy, a, b *manager.Manager) {
	t.Helper()
	server, proxy = proxied(t)
	return server, proxy, warm(t, open(t, cfg, proxy.URL())), open(t, cfg, server.URL())
}

// onAwkwardLinks runs f on the ways to reach Redis that the suite lacks. Where
// no hint can be had, Recheck is short. Elsewhere it is of no help.
func onAwkwardLinks(t *testing.T, f func(t *testing.T, a, b *manager.Manager)) {
	hinted, unhinted := manager.Config{Prefix: "app:", Recheck: never, Lease: never}, manager.Config{Prefix: "app:", Recheck: 50 * time.Millisecond}
	withACL := func(t *testing.T, more ...string) string {
		server := redistest.NewServer(t)
		do(t, server, append(documentedACL(t, "Reading notes"), more...)...)
		return "redis://locks:PASSWORD@" + server.Addr()
	}
	for name, setUp := range map[string]func(*testing.T) (manager.Config, string){
		"RESP2": func(t *testing.T) (manager.Config, string) {
			return unhinted, redistest.NewServer(t).URL() + "?protocol=2"
		},
		"a sharding proxy": func(t *testing.T) (manager.Config, string) {
			return unhinted, redistest.Must(t, redistest.StartSharder).URL()
		},
		"a small ACL":       func(t *testing.T) (manager.Config, string) { return unhinted, withACL(t) },
		"an ACL with hints": func(t *testing.T) (manager.Config, string) { return hinted, withACL(t, "+client|tracking") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, url := setUp(t)
			f(t, open(t, cfg, url), open(t, cfg, url))
		})
	}
	t.Run("a lent client", func(t *testing.T) {
		t.Parallel()
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redistest.NewServer(t).Addr()}})
		require.NoError(t, err)
		t.Cleanup(client.Close)
		var pair [2]*manager.Manager
		for i := range pair {
			pair[i], err = manager.New(client, hinted)
			require.NoError(t, err)
			defer func() { _ = pair[i].Close(cancelled()); require.NoError(t, pair[i].Close(t.Context())) }()
		}
		f(t, pair[0], pair[1])
	})
	t.Run("managertest under synctest", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			server := managertest.NewServer(t)
			f(t, server.Manager(manager.Config{}), server.Manager(manager.Config{}))
		})
	})
}
