package manager_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestExtendAsksRedisThoughTheLeaseIsLongEnough(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	a, b := reachable(t, open(t, manager.Config{}, server.URL())), open(t, manager.Config{}, server.URL())
	h := lock(t, a, "job", manager.WithFixedLease(never))
	do(t, server, "DEL", "job")
	lock(t, b, "job")
	requireOnly(t, h.Extend(t.Context(), time.Minute), manager.ErrLost)
}

func TestReleaseThatOutlastsTheLeaseIsNoLoss(t *testing.T) {
	t.Parallel()
	server, proxy := proxied(t)
	var log logbook
	m := warm(t, open(t, manager.Config{Logger: log.logger(), Timeout: patience}, proxy.URL()))
	h := lock(t, m, "job", manager.WithFixedLease(800*time.Millisecond))
	trap, unlocked := proxy.Once(running("release"), redistest.HoldRequest), make(chan error)
	go func() { unlocked <- h.Unlock() }()
	eventually(t, "the key expires", func() bool { return number(t, server, "EXISTS", "job") == 0 })
	trap.Release()
	require.NoError(t, receive(t, unlocked))
	require.Zero(t, m.Stats().Lost)
	require.Empty(t, log.String())
}

func TestCallerBehindAnUnwrittenMinHoldHearsOfADenial(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Timeout: 300 * time.Millisecond}, server.URL())
	h := lock(t, m, "job", manager.WithMinHold(never))
	do(t, server, "ACL", "SETUSER", "default", "-@scripting")
	requireOnly(t, h.Unlock(), manager.ErrUnavailable)
	require.ErrorContains(t, receive(t, goLock(t.Context(), m, "job")).err, "NOPERM")
}

// A pooledContext panics once its request is over, as some web frameworks' do.
type pooledContext struct {
	context.Context
	over *atomic.Bool
}

func (c pooledContext) Done() <-chan struct{} {
	if c.over.Load() {
		panic("the context is back in its pool")
	}
	return c.Context.Done()
}

func TestContextThatPanicsAfterItsRequestEndsOnlyItsHold(t *testing.T) {
	for name, end := range map[string]struct {
		do    func(*testing.T, *manager.Manager)
		cause error
	}{
		"lease": {func(*testing.T, *manager.Manager) { time.Sleep(time.Minute) }, manager.ErrLost},
		"break": {func(t *testing.T, m *manager.Manager) {
			_, err := m.ForceUnlock(t.Context(), "job")
			require.NoError(t, err)
		}, manager.ErrLost},
		"close": {func(_ *testing.T, m *manager.Manager) { _ = m.Close(cancelled()) }, manager.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				m, request := w.open(manager.Config{}), pooledContext{t.Context(), new(atomic.Bool)}
				h, err := m.Lock(request, "job", manager.WithFixedLease(time.Minute))
				require.NoError(t, err)
				ctx := h.Context()
				request.over.Store(true)
				end.do(t, m)
				requireEnds(t, ctx, end.cause)
				time.Sleep(time.Minute)
				require.Zero(t, m.Stats().Actors)
			})
		})
	}
}
