package manager_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// holdEachKind takes locks whose next calls to Redis all differ.
func holdEachKind(t *testing.T, m *manager.Manager, lease manager.Option) map[string]*manager.Hold {
	t.Helper()
	first := lock(t, m, "handed off", manager.WithNote("first"), lease)
	second := queueUp(t, m, "handed off", manager.WithNote("second"), lease)
	require.NoError(t, first.Unlock())
	return map[string]*manager.Hold{
		"handed off": granted(t, second),
		"plain":      lock(t, m, "plain", lease),
		"read":       lock(t, m, "read", manager.WithShared(), lease),
		"permit":     lock(t, m, "permit", manager.WithLimit(2), lease),
	}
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

func TestAHolderKeepsItsKeyFromEviction(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("Redis measures idleness in seconds")
	}
	server := redistest.NewServer(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru", "--maxmemory-samples", "64")
	var log logbook
	m := open(t, manager.Config{Logger: log.logger()}, server.URL())
	require.NoError(t, m.Ping(t.Context()))
	holds := holdEachKind(t, m, manager.WithFixedLease(never))
	time.Sleep(time.Second) // so that the locks are the oldest keys
	for i := range 40 {
		do(t, server, "SET", "cache"+strconv.Itoa(i), strings.Repeat("x", 1<<20), "EX", "3600")
	}
	eventually(t, "the cache is idle", func() bool { return number(t, server, "OBJECT", "IDLETIME", "cache39") >= 3 })
	do(t, server, "CONFIG", "SET", "maxmemory", "25mb")
	eventually(t, "Redis evicts", func() bool { return number(t, server, "DBSIZE") < 30 })
	for name, h := range holds {
		require.Equal(t, 1, number(t, server, "EXISTS", name), name)
		do(t, server, "DEL", name) // as another policy might
		requireEnds(t, h.Context(), manager.ErrLost)
	}
}
