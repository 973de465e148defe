package manager_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// idleSubscription is longer than the last subscription outlives its waiter.
const idleSubscription = 1800 * time.Millisecond

// lend returns a manager on a client of the test's own. Both are closed when the test ends.
func lend(t *testing.T, cfg manager.Config, url string) *manager.Manager {
	t.Helper()
	opt := rueidis.MustParseURL(url)
	opt.DisableCache = opt.AlwaysRESP2
	if cfg.ClientOption != nil {
		cfg.ClientOption(&opt)
	}
	client, err := rueidis.NewClient(opt)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	cfg.Logger = slog.New(slog.DiscardHandler)
	m, err := manager.New(client, cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = m.Close(cancelled())
		assert.NoError(t, m.Close(context.Background()))
	})
	return m
}

func infoOf(t *testing.T, s *redistest.Server, section string) map[string]string {
	t.Helper()
	fields, err := s.Info(section)
	require.NoError(t, err)
	return fields
}

func refuse(t *testing.T, server *redistest.Server, code string) (end func()) {
	t.Helper()
	if code == "NOREPLICAS" && strings.HasPrefix(infoOf(t, server, "server")["redis_version"], "6.") {
		t.Skip("before Redis 7, min-replicas-to-write does not stop scripts")
	}
	stop, err := server.Refuse(code)
	require.NoError(t, err)
	return func() { require.NoError(t, stop()) }
}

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

// causeOf returns what an error says of a refusal. A replica is left before it has refused anything.
func causeOf(code string) string {
	if code == "READONLY" || code == "MASTERDOWN" {
		return "replica"
	}
	return code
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
