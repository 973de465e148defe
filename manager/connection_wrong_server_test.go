package manager_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestAWritableReplicaGrantsNoLock(t *testing.T) {
	t.Parallel()
	primary, replica, _ := replicated(t)
	configure(t, replica, "replica-read-only", "no")
	for _, m := range []*manager.Manager{open(t, manager.Config{}, replica.URL()), lend(t, manager.Config{}, replica.URL())} {
		for _, err := range []error{errorOf(m.TryLock(t.Context(), "job")), errorOf(m.Status(t.Context(), "job")), m.Ping(t.Context())} {
			requireOnly(t, err, manager.ErrUnavailable)
			require.ErrorContains(t, err, "replica")
		}
	}
	require.Zero(t, callsOf(t, replica, "eval", "evalsha"))
	requireFree(t, open(t, manager.Config{}, primary.URL()), "job")
}

func TestAReaderLeavesADemotedPrimaryThatCannotSync(t *testing.T) {
	t.Parallel()
	old, promoted := redistest.NewServer(t), redistest.NewServer(t)
	lock(t, open(t, manager.Config{}, promoted.URL()), "job")
	var network redistest.Network
	reader := open(t, manager.Config{ClientOption: network.Carry}, old.URL())
	sights := watch(t.Context(), reader, "job")
	awaitSight(t, sights, isFree)

	unreachable := redistest.NewProxy(t, promoted.Addr())
	unreachable.Refuse()
	host, port, _ := net.SplitHostPort(unreachable.Addr())
	do(t, old, "REPLICAOF", host, port)
	network.Move(old.Addr(), promoted.Addr())
	awaitSight(t, sights, func(s manager.Status) bool { return s.Locked })
	require.True(t, status(t, reader, "job").Locked)
}

func TestAPeerThatSpeaksHTTPIsCalledThat(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	err := open(t, manager.Config{}, "redis://"+web.Listener.Addr().String()).Ping(t.Context())
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "HTTP")
}

func TestAPrimaryThatCannotBeReachedIsNamedWithItsSentinel(t *testing.T) {
	slow(t)
	t.Parallel()
	primary := redistest.NewServer(t)
	sentinel := sentinelFor(t, primary, 0)
	silent := redistest.NewProxy(t, primary.Addr())
	silent.Silence()
	var network redistest.Network
	network.Move(primary.Addr(), silent.Addr())
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(sentinel.Addr()))
	requireFailedDialsSay(t, m, silent, sentinel.Addr()+" names "+primary.Addr())
}

// requireFailedDialsSay checks the errors of m, whose dials for the lock "job" go to a proxy that is
// silent, and then to one that refuses them.
func requireFailedDialsSay(t *testing.T, m *manager.Manager, silent *redistest.Proxy, hint string) {
	t.Helper()
	// This wait is well over Timeout. A call that ends with Timeout hears why only if the process does
	// not stall just then, so that is tested on a virtual clock.
	failures := []error{errorOf(m.Lock(t.Context(), "job", manager.WithWait(4*time.Second)))}
	silent.Refuse()
	failures = append(failures, errorOf(m.TryLock(t.Context(), "job")), m.Ping(t.Context()))
	for _, err := range failures {
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, hint)
	}
}

func TestACallThatEndsWithTimeoutHearsWhyItsDialHasNotEnded(t *testing.T) {
	const timeout = 2 * time.Second
	hang := func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, _ string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
	}
	for name, call := range map[string]func(context.Context, *manager.Manager) error{
		"TryLock": func(ctx context.Context, m *manager.Manager) error { return errorOf(m.TryLock(ctx, "job")) },
		"Ping":    func(ctx context.Context, m *manager.Manager) error { return m.Ping(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := open(t, manager.Config{Timeout: timeout, ClientOption: hang}, "127.0.0.1:1")
				var err error
				took := timed(func() { err = call(t.Context(), m) })
				requireOnly(t, err, manager.ErrUnavailable)
				require.ErrorIs(t, err, os.ErrDeadlineExceeded)
				require.Less(t, took, timeout, "the link answered, and only its error has the hint")
			})
		})
	}
}

func TestNewRefusesASentinelClientAndShowsTheURLToUse(t *testing.T) {
	t.Parallel()
	sentinel := sentinelFor(t, redistest.NewServer(t), 0)
	client, err := rueidis.NewClient(rueidis.MustParseURL(sentinelURL(sentinel.Addr())))
	require.NoError(t, err)
	defer client.Close()
	_, err = manager.New(client, manager.Config{})
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "?master_set=NAME")
}

func TestASubscriptionThatReachesAReplicaCostsNoHold(t *testing.T) {
	slow(t)
	t.Parallel()
	primary, replica, _ := replicated(t)
	var network redistest.Network
	m := reachable(t, open(t, manager.Config{ClientOption: network.Carry}, primary.URL()))
	h := lock(t, m, "job")
	time.Sleep(time.Second) // a younger session would not be given up anyway
	dials := network.Dials(primary.Addr())
	network.Move(primary.Addr(), replica.Addr())
	do(t, primary, "CLIENT", "KILL", "TYPE", "pubsub")
	eventually(t, "it has met the replica", func() bool { return network.Dials(primary.Addr()) >= dials+2 })
	requireFree(t, m, "next")
	require.NoError(t, h.Unlock())
}
