package manager_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// idleSubscription is longer than the last subscription outlives its waiter.
const idleSubscription = 1800 * time.Millisecond

// leaver queues a caller, and returns a function that has it give up.
func leaver(t *testing.T, m *manager.Manager, name string) (leave func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	waiter := goLock(ctx, m, name)
	eventually(t, "it subscribes", func() bool { return m.Stats().Subscriptions > 0 })
	return func() {
		cancel()
		require.Error(t, receive(t, waiter).err)
	}
}

func TestNoRefusalPanics(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, code := range redistest.Refusals {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			server, replica, _ := replicated(t)
			var network redistest.Network
			plain := manager.Config{Recheck: never, ClientOption: network.Carry}
			confirmed := plain
			confirmed.Replicas = 1
			var managers []*manager.Manager
			for _, url := range []string{server.URL(), server.URL() + "?protocol=2"} {
				managers = append(managers, open(t, plain, url), lend(t, plain, url), open(t, confirmed, url), lend(t, confirmed, url))
			}
			lock(t, open(t, manager.Config{}, server.URL()), "taken", manager.WithFixedLease(never))
			var leavers []func()
			for _, m := range managers {
				leavers = append(leavers, leaver(t, warm(t, m), "taken"))
			}
			awaitChannels(t, server, len(managers))

			replica.Kill() // it would be refused too, and might not recover
			end := refuse(t, server, code)
			for i, m := range managers {
				leavers[i]()
				if code == "OOM" {
					awaitIdle(t, m) // a full server lets a whole script through that begins with a release
				}
				_, err := m.TryLock(t.Context(), "free")
				requireOnly(t, err, manager.ErrUnavailable)
				require.ErrorContains(t, err, causeOf(code))
			}
			time.Sleep(idleSubscription)
			end()

			redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(server.Addr()) })
			for _, m := range managers {
				require.NoError(t, lock(t, m, "free").Unlock())
			}
			awaitChannels(t, server, 0)
			require.Empty(t, network.Sent("UNSUBSCRIBE"))
		})
	}
}

func TestManagertestDownDoesNotPanic(t *testing.T) {
	slow(t)
	t.Parallel()
	server := managertest.NewServer(t)
	cfg := manager.Config{Logger: slog.New(slog.DiscardHandler)}
	a, b := server.Manager(cfg), server.Manager(cfg)
	h := lock(t, a, "job")
	leave := leaver(t, b, "job")
	calls := b.Stats().RedisCalls
	eventually(t, "it is subscribed, and tries again", func() bool { return b.Stats().RedisCalls > calls })

	server.Down()
	leave()
	time.Sleep(idleSubscription)
	server.Up()
	require.NoError(t, h.Unlock())
	require.NoError(t, lock(t, b, "job").Unlock())
}

func TestAFullServerCostsNoHold(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Turn: time.Second}, server.URL())
	holds := holdEachKind(t, m, manager.WithRenewedLease(never))
	_, err := server.Refuse("OOM")
	require.NoError(t, err)
	for name, h := range holds {
		require.NoError(t, h.Extend(t.Context(), 2*never), name)
	}
	requireOnly(t, errorOf(m.TryLock(t.Context(), "new")), manager.ErrUnavailable)
	for _, name := range []string{"plain", "read"} {
		forceUnlock(t, m, name)
		delete(holds, name)
	}
	for name, h := range holds {
		require.NoError(t, h.Unlock(), name)
	}
}

func TestAReplicaThatHasNotSyncedCostsNoHold(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it sits out a Timeout")
	}
	primary, replica := redistest.NewServer(t), redistest.NewServer(t)
	_, err := replica.Refuse("READONLY")
	require.NoError(t, err)
	var behind atomic.Pointer[redistest.Server]
	leadTo := func(server *redistest.Server) {
		if old := behind.Swap(server); old != nil {
			do(t, old, "CLIENT", "KILL", "TYPE", "normal")
		}
	}
	leadTo(primary)
	m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, _ string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return d.DialContext(ctx, "tcp", behind.Load().Addr())
		}
	}}, primary.URL())
	holds := holdEachKind(t, m, manager.WithRenewedLease(never))

	leadTo(replica)
	var extended []chan error
	for _, h := range holds {
		result := make(chan error, 1)
		extended = append(extended, result)
		go func() { result <- h.Extend(t.Context(), 2*never) }()
	}
	for _, result := range extended {
		requireOnly(t, receive(t, result), manager.ErrUnavailable)
	}
	leadTo(primary)
	for name, h := range holds {
		eventually(t, "the primary is reached", func() bool { return !errors.Is(h.Extend(t.Context(), 2*never), manager.ErrUnavailable) })
		require.NoError(t, h.Err(), name)
	}
}
