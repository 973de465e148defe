// Each test file is named for the feature that it tests. What several of them use is in this file
// and in rig_*_test.go. An exported method of suite is a test too, which runs on every kind of
// deployment: see rig_suite_test.go. The files *_topology_test.go need the build tag topology, and
// load*_test.go the tag load.

package manager_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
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

func receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		require.FailNow(t, "nothing came in time")
	}
	return v
}

func requireEnds(t testing.TB, ctx context.Context, cause error) {
	t.Helper()
	receive(t, ctx.Done())
	require.Equal(t, cause, context.Cause(ctx))
}

// eventually polls on the test's goroutine, so that f may use require.
func eventually(t testing.TB, what string, f func() bool) {
	t.Helper()
	eventuallyWithin(t, patience, what, f)
}

func eventuallyWithin(t testing.TB, limit time.Duration, what string, f func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !f(); time.Sleep(2 * time.Millisecond) {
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

// lineAbove returns the call site of the line before its caller's.
func lineAbove() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line-1)
}

// A logged is a manager on a virtual clock, with what it has warned of.
type logged struct {
	*manager.Manager
	server *managertest.Server
	log    logbook
}

func withLog(t *testing.T, cfg manager.Config, f func(*testing.T, *logged)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := &logged{server: managertest.NewServer(t)}
		cfg.Logger, cfg.Recheck = m.log.logger(), 20*time.Second
		m.Manager = m.server.Manager(cfg)
		f(t, m)
	})
}

// warningsAfter lets d pass, and returns all warnings so far.
func (m *logged) warningsAfter(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	return strings.FieldsFunc(m.log.String(), func(r rune) bool { return r == '\n' })
}

// requireOneWarning checks that a warning comes after a minute, and no second one.
func (m *logged) requireOneWarning(t *testing.T, parts ...string) {
	t.Helper()
	require.Empty(t, m.warningsAfter(59*time.Second))
	require.Len(t, m.warningsAfter(8*time.Second), 1)
	lines := m.warningsAfter(5 * time.Minute)
	require.Len(t, lines, 1)
	for _, part := range parts {
		require.Contains(t, lines[0], part)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
