package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// inBubble runs f on a virtual clock, where synctest.Wait tells when a caller is blocked.
func inBubble(t *testing.T, f func(t *testing.T, server *miniredis.Miniredis, m *manager.Manager)) {
	synctest.Test(t, func(t *testing.T) {
		server := miniredis.NewMiniRedis()
		t.Cleanup(server.Close)
		// The clock stands still, so a turn would never end.
		f(t, server, open(t, manager.Config{Turn: -1, ClientOption: func(opt *rueidis.ClientOption) {
			single(opt)
			opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return server.Dial() }
		}}, "127.0.0.1:1"))
	})
}

// crowdedHold returns a hold, one inside it, and a caller that waits to be next.
func crowdedHold(t *testing.T, m *manager.Manager, derive func(context.Context) context.Context) (outer, inner *manager.Hold, sibling <-chan attempt) {
	outer = lock(t, m, "job")
	inner, err := m.Lock(outer.Context(), "job")
	require.NoError(t, err)
	sibling = goLock(derive(outer.Context()), m, "job", manager.WithWait(time.Second))
	synctest.Wait()
	return outer, inner, sibling
}

func TestWaitingToReenterIsNotHolding(t *testing.T) {
	inBubble(t, func(t *testing.T, server *miniredis.Miniredis, m *manager.Manager) {
		began := time.Now()
		outer, inner, sibling := crowdedHold(t, m, context.WithoutCancel)
		server.SetError("LOADING")
		require.NoError(t, outer.Unlock())
		unlocked := make(chan error, 1)
		go func() { unlocked <- inner.Unlock() }()

		requireOnly(t, receive(t, sibling).err, manager.ErrUnavailable)
		require.Equal(t, time.Second, time.Since(began), "its budget, to the nanosecond")
		requireOnly(t, receive(t, unlocked), manager.ErrUnavailable)
	})
}

func TestWaitingToReenterEndsWithTheHold(t *testing.T) {
	for want, end := range map[error]func(*manager.Manager){
		manager.ErrLost:   func(m *manager.Manager) { _, _ = m.ForceUnlock(context.Background(), "job") },
		manager.ErrClosed: func(m *manager.Manager) { _ = m.Close(cancelled()) },
	} {
		inBubble(t, func(t *testing.T, _ *miniredis.Miniredis, m *manager.Manager) {
			_, _, sibling := crowdedHold(t, m, func(ctx context.Context) context.Context { return ctx })
			end(m)
			requireOnly(t, receive(t, sibling).err, want)
		})
	}
}
