//go:build load

package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// Half the default lease halves the time that this takes, and doubles the rate of renewals.
func TestLoadBeyondTheLink(t *testing.T) {
	const lease, ms = 15 * time.Second, time.Millisecond
	t.Run("waiters far away", overload{lease: lease, roundTrip: 200 * ms, held: 100, callers: 20_000}.waiters)
	t.Run("waiters on loopback", overload{lease: lease, held: 100, callers: 50_000}.waiters)
	t.Run("waiters with no messages", overload{lease: 4 * time.Second, held: 100, callers: 10_000, deaf: true}.waiters)
	t.Run("a freeze", overload{lease: lease, roundTrip: 100 * ms, held: 40_000, freeze: lease * 11 / 30}.server)
	t.Run("a long freeze", overload{lease: lease, roundTrip: 20 * ms, held: 5000, callers: 1000, freeze: lease * 11 / 20}.server)
	t.Run("a frozen replica", overload{lease: lease, roundTrip: 20 * ms, held: 600, callers: 1000, freeze: lease * 11 / 30}.replica)
	t.Run("an outage", overload{lease: 6 * time.Second, held: 5000}.outage)
}

func (o overload) server(t *testing.T) {
	server := redistest.NewServer(t)
	o.steady(t, open(t, manager.Config{Lease: o.lease}, o.reach(t, server)), server)
}

func (o overload) replica(t *testing.T) {
	primary, replica, _ := replicated(t)
	cfg := manager.Config{Lease: o.lease, Replicas: 1}
	o.steady(t, open(t, cfg, o.reach(t, primary)), replica)
}

// steady has callers lock in a loop beside held locks, and freezes a server just
// as the renewals fall due. No lock may be lost, and no call may fail but those
// that the freeze or the 5 s after it touch.
func (o overload) steady(t *testing.T, m *manager.Manager, frozen *redistest.Server) {
	t.Helper()
	const recovery = 5 * time.Second
	others, began := runtime.NumGoroutine()+o.callers, time.Now()
	holds := lockMany(t, m, "held", o.held)

	var excused, stop atomic.Bool
	var served, failed atomic.Int64
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop.Store(true)
	for i := range o.callers {
		callers.Go(func() {
			for !stop.Load() {
				if err := m.Do(context.Background(), "own"+strconv.Itoa(i), nothing, manager.WithWait(recovery)); err == nil {
					served.Add(1)
				} else if !excused.Load() && failed.Add(1) == 1 {
					t.Error(err)
				}
			}
		})
	}
	time.Sleep(time.Until(began.Add(o.lease * 3 / 10)))
	excused.Store(true)
	frozen.Freeze()
	thaw := time.AfterFunc(o.freeze, frozen.Thaw)
	defer thaw.Stop()
	lastFor(t, o.freeze+recovery-500*time.Millisecond, others)
	excused.Store(false)

	before, renewalsBefore, since := served.Load(), m.Stats().FailedRenewals, time.Now()
	lastFor(t, max(time.Second, time.Until(began.Add(o.lease*7/6))), others)
	grants := served.Load() - before
	if o.callers > 0 {
		t.Logf("%.0f grants a second", float64(grants)/time.Since(since).Seconds())
	}
	require.GreaterOrEqual(t, grants, int64(o.callers))
	require.Equal(t, renewalsBefore, m.Stats().FailedRenewals)
	requireKept(t, m, holds)
}

// outage loses every lock to a server that is down, or that takes no more clients.
func (o overload) outage(t *testing.T) {
	for name, shut := range map[string]func(*testing.T, *redistest.Server){
		"down": func(_ *testing.T, server *redistest.Server) { server.Kill() },
		"full": func(t *testing.T, server *redistest.Server) {
			t.Helper()
			last, err := net.Dial("tcp", server.Addr())
			require.NoError(t, err)
			t.Cleanup(func() { _ = last.Close() })
			_, err = last.Write([]byte("CONFIG SET maxclients 1\r\nCLIENT KILL TYPE normal\r\nCLIENT KILL TYPE pubsub\r\n"))
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.NewServer(t)
			var dials atomic.Int64
			var log logbook
			m := open(t, manager.Config{Lease: o.lease, Logger: log.logger(), ClientOption: func(opt *rueidis.ClientOption) {
				opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
					dials.Add(1)
					return d.DialContext(ctx, "tcp", addr)
				}
			}}, server.URL())
			others := runtime.NumGoroutine()
			holds := lockMany(t, m, "held", o.held)

			shut(t, server)
			for end := time.Now().Add(o.lease); time.Now().Before(end); {
				before, since := dials.Load(), time.Now()
				lastFor(t, 2*time.Second, others)
				require.LessOrEqual(t, float64(dials.Load()-before), 10*time.Since(since).Seconds(), "dials")
			}
			for _, h := range holds {
				requireEnds(t, h.Context(), manager.ErrLost)
			}
			require.Positive(t, dials.Load())
			require.InDelta(t, 25, strings.Count(log.String(), "\n"), 24, "a few lines:\n%.2000s", log.String())
		})
	}
}

// TestLoadOfQueries has far more callers look at locks than a slow link can carry.
func TestLoadOfQueries(t *testing.T) {
	const callers = 40_000
	o := overload{lease: 4 * time.Second, roundTrip: 200 * time.Millisecond}
	m := open(t, manager.Config{Lease: o.lease}, o.reach(t, redistest.NewServer(t)))
	others := runtime.NumGoroutine() + callers
	holds := lockMany(t, m, "held", 100)

	// Many of these fail for lack of time, as they should.
	queries := []func(ctx context.Context, name string) error{
		func(ctx context.Context, name string) error { return errorOf(m.Status(ctx, name)) },
		func(ctx context.Context, name string) error { return errorOf(m.Parties(ctx, name)) },
		func(ctx context.Context, name string) error { return errorOf(m.Revoke(ctx, name, "nobody")) },
		func(ctx context.Context, name string) error {
			for _, err := range m.List(ctx, name) {
				return err
			}
			return nil
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var answered atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		query := queries[i%3]
		if i%1000 == 0 {
			query = queries[3] // a scan weighs as much as a hundred of the others
		}
		running.Go(func() {
			for ctx.Err() == nil {
				if query(ctx, "other"+strconv.Itoa(i)) == nil {
					answered.Add(1)
				}
			}
		})
	}
	lastFor(t, o.lease*7/6, others)
	assert.NoError(t, m.Ping(t.Context()))
	assert.NoError(t, m.Do(t.Context(), "free", nothing, manager.WithWait(0)))
	cancel()
	running.Wait()
	require.Positive(t, answered.Load())
	require.Less(t, m.Stats().UnsentCalls, len(holds)+1, "what nobody waits for is dropped")
	requireKept(t, m, holds)
}
