package manager_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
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

// An impatientProxy, once armed, lets the next script run and gives an error of its own for the reply.
type impatientProxy struct {
	net.Conn
	armed *atomic.Bool
	due   atomic.Bool
}

func (c *impatientProxy) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("EVALSHA")) && c.armed.Swap(false) {
		c.due.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *impatientProxy) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil && c.due.Swap(false) {
		n = copy(p, "-ERR the backend took too long\r\n")
	}
	return n, err
}

func TestAGrantThatAProxyAnswersWithItsOwnErrorIsUndone(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	var armed atomic.Bool
	proxy := dialThrough(func(conn net.Conn) net.Conn { return &impatientProxy{Conn: conn, armed: &armed} })
	m := warm(t, open(t, manager.Config{ClientOption: proxy, Lease: never}, server.URL()))
	armed.Store(true)
	_, err := m.TryLock(t.Context(), "job")
	require.ErrorContains(t, err, "took too long")
	eventually(t, "the key has gone", func() bool { return number(t, server, "EXISTS", "job") == 0 })
}

// A countedConn takes itself off a count when it is closed.
type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestCloseDuringAHandshakeLeavesNoConnection(t *testing.T) {
	t.Parallel()
	_, proxy := proxied(t)
	var sockets atomic.Int64
	m := open(t, manager.Config{Timeout: patience, ClientOption: dialThrough(func(conn net.Conn) net.Conn {
		sockets.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { sockets.Add(-1) })}
	})}, proxy.URL())
	require.NoError(t, m.Ping(t.Context()))
	handshake := proxy.Once(redistest.Command("HELLO"), redistest.HoldReply)
	proxy.Cut()
	pinged := make(chan error, 1)
	go func() { pinged <- m.Ping(t.Context()) }()
	receive(t, handshake.Sprung())

	defer time.AfterFunc(300*time.Millisecond, handshake.Release).Stop() // if Close waits for it
	require.NoError(t, m.Close(t.Context()))
	handshake.Release()
	_ = receive(t, pinged)
	eventually(t, "every socket is closed", func() bool { return sockets.Load() == 0 })
}

func TestPingGivesTheServersOwnWords(t *testing.T) {
	t.Parallel()
	t.Run("maxclients", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t)
		m := open(t, manager.Config{}, server.URL())
		require.NoError(t, open(t, manager.Config{}, server.URL()).Ping(t.Context()))
		do(t, server, "CONFIG", "SET", "maxclients", "1")
		for range 3 {
			requirePingSays(t, m, "max number of clients")
		}
	})
	t.Run("protected mode", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t, "--protected-mode", "yes")
		stranger := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
		var first [1]byte
		if conn, err := stranger.DialContext(t.Context(), "tcp", server.Addr()); err == nil {
			_, _ = conn.Write([]byte("PING\r\n"))
			_, _ = conn.Read(first[:])
			_ = conn.Close()
		}
		if first[0] != '-' {
			t.Skip("of the servers that are tested, only Redis 7.0 takes a loopback address for a stranger's")
		}
		m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) { opt.Dialer.LocalAddr = stranger.LocalAddr }}, server.URL())
		requirePingSays(t, m, "protected mode")
	})
	t.Run("no client certificate", func(t *testing.T) {
		t.Parallel()
		var trust *tls.Config
		server := redistest.Must(t, func() (s *redistest.Server, err error) {
			s, trust, err = redistest.StartTLSServer()
			return s, err
		})
		certificate := list(t, server, "CONFIG", "GET", "tls-cert-file")
		require.NotEmpty(t, certificate)
		m := open(t, manager.Config{ClientOption: func(opt *rueidis.ClientOption) { opt.TLSConfig = trust }}, server.URL())
		configure(t, server, "tls-ca-cert-file", certificate[1], "tls-auth-clients", "yes")
		select {
		case a := <-goLock(t.Context(), m, "job"):
			requireOnly(t, a.err, manager.ErrUnavailable)
			require.ErrorContains(t, a.err, "certificate required")
		case <-time.After(10 * time.Second):
			t.Fatal("it is still being tried again")
		}
	})
}

func TestPingSaysWhatFailsWithoutTime(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, "ACL", "SETUSER", "default", "-time")
	m := open(t, manager.Config{}, server.URL())
	requirePingSays(t, m, "a free lock can be taken, but waiting, fencing")
	requireFree(t, m, "job")
	_, err := m.TryLock(t.Context(), "job", manager.WithFence())
	requireOnly(t, err, manager.ErrUnavailable)
}

func TestPingFailsWhileTheReplicaIsFrozen(t *testing.T) {
	t.Parallel()
	server, replica, _ := replicated(t)
	m := open(t, manager.Config{Replicas: 1, Timeout: time.Second}, server.URL())
	eventually(t, "it passes", func() bool { return m.Ping(t.Context()) == nil })
	replica.Freeze()
	requirePingSays(t, m, "0 of 1 replicas")
}

func TestMistakenSentinelURLsGetAHint(t *testing.T) {
	t.Parallel()
	primary := redistest.NewServer(t, "--requirepass", "data-secret")
	sentinel, guarded := sentinelFor(t, primary, 0), redistest.NewServer(t, "--requirepass", "watch-secret", "--sentinel")
	for url, hint := range map[string]string{
		sentinel.URL() + "/1": "master_set",
		sentinel.URL() + "?master_set=mymaster&sentinel_password=data-secret": "the primary's password goes before the @",
		"redis://:watch-secret@" + guarded.Addr() + "?master_set=mymaster":    "sentinel_password",
	} {
		err := open(t, manager.Config{}, url).Ping(t.Context())
		require.ErrorContains(t, err, hint, url)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestListRefusesAProxyWhoseScanMayBePartial(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.Must(t, redistest.StartSharder).URL())
	lock(t, m, "job")
	_, err := listNames(t, m)
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "may be a proxy")
}

func listNames(t *testing.T, m *manager.Manager) (names []string, err error) {
	for status, err := range m.List(t.Context(), "") {
		if err != nil {
			return names, err
		}
		names = append(names, status.Name)
	}
	return names, nil
}

// configure sets each setting to the value that follows it.
func configure(t *testing.T, s *redistest.Server, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		do(t, s, "CONFIG", "SET", pairs[i], pairs[i+1])
	}
}

func callsOf(t *testing.T, s *redistest.Server, commands ...string) int {
	t.Helper()
	n, err := s.Calls(commands...)
	require.NoError(t, err)
	return n
}
