package manager_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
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

const (
	// patience bounds a wait for something that should take milliseconds. It is
	// well below the default lease and never, so neither can be what ended the wait.
	patience = 15 * time.Second
	never    = time.Hour
	// shortLease leaves a busy machine time to renew.
	shortLease = 1500 * time.Millisecond
)

var slow = redistest.Slow

// open returns a manager that is closed when the test ends.
func open(t testing.TB, cfg manager.Config, urls ...string) *manager.Manager {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	var m *manager.Manager
	var err error
	if len(urls) > 1 {
		m, err = manager.OpenRedlock(urls, cfg)
	} else {
		m, err = manager.Open(urls[0], cfg)
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = m.Close(cancelled()) // abandons what the test left held
		ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
		defer cancel()
		assert.NoError(t, m.Close(ctx))
	})
	return m
}

func single(opt *rueidis.ClientOption) { opt.ForceSingleClient = true }

// proxied starts a real server, and a proxy in front of it.
func proxied(t *testing.T) (*redistest.Server, *redistest.Proxy) {
	t.Helper()
	server := redistest.NewServer(t)
	return server, redistest.NewProxy(t, server.Addr())
}

// warm makes m connect, and loads the scripts, so that a trap catches the real thing.
func warm(t testing.TB, m *manager.Manager) *manager.Manager {
	t.Helper()
	h := lock(t, m, "warm", manager.WithFixedLease(time.Minute))
	require.NoError(t, h.Extend(t.Context(), never))
	require.NoError(t, h.Unlock())
	return m
}

// reachable makes m listen for notices. A manager checks all its holds once when
// it starts to, and a test that counts calls must have that behind it.
func reachable(t testing.TB, m *manager.Manager) *manager.Manager {
	t.Helper()
	require.NoError(t, m.Ping(t.Context())) // so that no call fails for a slow dial
	before := m.Stats().RedisCalls
	h := lock(t, m, "reachable/"+m.Stats().Process, manager.WithFixedLease(never))
	// No check comes if it listens already, as it does if an earlier hold lasted 100 ms on a busy machine.
	listening := time.Now().Add(patience / 3)
	eventually(t, "it listens", func() bool { return m.Stats().RedisCalls >= before+2 || time.Now().After(listening) })
	require.NoError(t, h.Unlock())
	return m
}

func awaitCalls(t testing.TB, m *manager.Manager, n int64) {
	t.Helper()
	eventually(t, "the calls are answered", func() bool { return m.Stats().RedisCalls >= n })
}

// crash has m leave its locks to expire.
func crash(t testing.TB, m *manager.Manager) {
	t.Helper()
	require.ErrorIs(t, m.Close(cancelled()), context.Canceled)
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func nothing(context.Context) error { return nil }

func lock(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	h, err := m.Lock(context.Background(), name, append([]manager.Option{manager.WithWait(patience)}, opts...)...)
	require.NoError(t, err)
	return h
}

func requireTaken(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) {
	t.Helper()
	_, err := m.TryLock(t.Context(), name, opts...)
	requireOnly(t, err, manager.ErrNotAcquired)
}

// requireKeptOut has a caller wait in Redis's queue for d, and returns once it has left.
// WithWait would not do: a wait that ends during a slow recheck is ErrUnavailable,
// and until its place has gone, a release can still hand it the lock.
func requireKeptOut(t testing.TB, m *manager.Manager, name string, d time.Duration, opts ...manager.Option) {
	t.Helper()
	before := status(t, m, name).WaitingProcesses
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	waiter := goLock(ctx, m, name, opts...)
	eventually(t, "the caller queues", func() bool { return len(waiter) > 0 || status(t, m, name).WaitingProcesses > 0 })
	time.Sleep(d)
	giveUp()
	require.ErrorIs(t, receive(t, waiter).err, context.Canceled)
	eventually(t, "it leaves the queue", func() bool { return status(t, m, name).WaitingProcesses <= before })
}

func requireFree(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) {
	t.Helper()
	require.NoError(t, m.Do(t.Context(), name, nothing, append([]manager.Option{manager.WithWait(0)}, opts...)...))
}

// requireOnly checks that err is an *Error of this kind and no other.
func requireOnly(t testing.TB, err, kind error) {
	t.Helper()
	require.ErrorAs(t, err, new(*manager.Error))
	require.ErrorIs(t, err, kind)
	for _, other := range []error{
		manager.ErrNotAcquired, manager.ErrUnavailable, manager.ErrLost, manager.ErrReleased,
		manager.ErrClosed, manager.ErrQueueFull, manager.ErrInvalid,
	} {
		if other != kind { //nolint:errorlint // the sentinels themselves
			require.NotErrorIs(t, err, other)
		}
	}
}

type attempt struct {
	hold *manager.Hold
	err  error
}

// goLock calls Lock in the background.
func goLock(ctx context.Context, m *manager.Manager, name string, opts ...manager.Option) <-chan attempt {
	c := make(chan attempt, 1)
	go func() {
		h, err := m.Lock(ctx, name, opts...)
		c <- attempt{h, err}
	}()
	return c
}

// queueUp is goLock, but returns only once the caller is in m's queue, and m in Redis's.
func queueUp(t testing.TB, m *manager.Manager, name string, opts ...manager.Option) <-chan attempt {
	t.Helper()
	before := status(t, m, name)
	c := goLock(t.Context(), m, name, opts...)
	ours := strings.HasPrefix(before.Owner, m.Stats().Process)
	eventually(t, "the caller queues", func() bool {
		if len(c) > 0 {
			require.FailNow(t, "the caller did not have to wait", "its error: %v", (<-c).err)
		}
		s := status(t, m, name)
		inRedis := s.WaitingProcesses > before.WaitingProcesses && m.Stats().Subscriptions > 0
		return s.LocalWaiters > before.LocalWaiters && (ours || before.LocalWaiters > 0 || inRedis)
	})
	return c
}

func status(t testing.TB, m *manager.Manager, name string) manager.Status {
	t.Helper()
	s, err := m.Status(context.Background(), name)
	require.NoError(t, err)
	return s
}

func receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		require.FailNow(t, "nothing came in time")
	}
	return v
}

func granted(t testing.TB, c <-chan attempt) *manager.Hold {
	t.Helper()
	a := receive(t, c)
	require.NoError(t, a.err)
	return a.hold
}

func requireEnds(t testing.TB, ctx context.Context, cause error) {
	t.Helper()
	receive(t, ctx.Done())
	require.Equal(t, cause, context.Cause(ctx))
}

// eventually polls on the test's goroutine, so that f may use require.
func eventually(t testing.TB, what string, f func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !f(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out until %s", what)
	}
}

func awaitIdle(t testing.TB, managers ...*manager.Manager) {
	t.Helper()
	for _, m := range managers {
		eventually(t, "the manager is idle", func() bool {
			s := m.Stats()
			return s.Actors == 0 && s.Subscriptions == 0
		})
	}
}

// crowd shares the calls f(1) to f(n) among goroutines.
func crowd(goroutines, n int, f func(i int)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				f(i)
			}
		})
	}
	all.Wait()
}

// A witness notices two holders, without Redis.
type witness struct{ inside, overlaps, entries atomic.Int64 }

func (w *witness) visit(context.Context) error {
	if w.inside.Add(1) > 1 {
		w.overlaps.Add(1)
	}
	w.entries.Add(1)
	time.Sleep(20 * time.Microsecond)
	w.inside.Add(-1)
	return nil
}

// contend has goroutines of each manager take one name, and fails on an overlap or an error.
func contend(t *testing.T, managers []*manager.Manager, goroutines, rounds int, opts ...manager.Option) {
	t.Helper()
	var w witness
	var callers sync.WaitGroup
	for _, m := range managers {
		for range goroutines {
			callers.Go(func() {
				for range rounds {
					assert.NoError(t, m.Do(t.Context(), "hot", w.visit, append(opts[:len(opts):len(opts)], manager.WithWait(patience))...))
				}
			})
		}
	}
	callers.Wait()
	require.Zero(t, w.overlaps.Load())
	require.EqualValues(t, len(managers)*goroutines*rounds, w.entries.Load())
}

// A logbook keeps what is logged above Debug.
type logbook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logbook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func do(t testing.TB, s *redistest.Server, args ...string) rueidis.RedisResult {
	t.Helper()
	result := s.Do(args...)
	require.NoError(t, result.Error())
	return result
}

func number(t testing.TB, s *redistest.Server, args ...string) int {
	t.Helper()
	n, err := do(t, s, args...).AsInt64()
	require.NoError(t, err)
	return int(n)
}

func list(t testing.TB, s *redistest.Server, args ...string) []string {
	t.Helper()
	items, err := do(t, s, args...).AsStrSlice()
	require.NoError(t, err)
	return items
}

// channels leaves out each process's channel for notices, which lasts until Close,
// and the one on which sentinels find each other.
func channels(t testing.TB, s *redistest.Server) []string {
	t.Helper()
	return slices.DeleteFunc(list(t, s, "PUBSUB", "CHANNELS"), func(channel string) bool {
		return isNotices(channel) || channel == "__sentinel__:hello"
	})
}

func isNotices(channel string) bool { return strings.HasPrefix(channel, "actorlock/") }

// awaitClean waits until the managers are idle and the server has no key or subscription.
func awaitClean(t testing.TB, s *redistest.Server, managers ...*manager.Manager) {
	t.Helper()
	awaitIdle(t, managers...)
	eventually(t, "the server is clean", func() bool {
		return number(t, s, "DBSIZE") == 0 && len(channels(t, s)) == 0
	})
}

func awaitChannels(t testing.TB, s *redistest.Server, n int) {
	t.Helper()
	eventually(t, "the subscriptions are made", func() bool { return len(channels(t, s)) == n })
}

func isTaken(err error) bool { return errors.Is(err, manager.ErrNotAcquired) }
