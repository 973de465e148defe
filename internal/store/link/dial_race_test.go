package link

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// In these tests redis.test has two addresses. The server is at the second.
const firstIP, secondIP = "127.0.0.2", "127.0.0.1"

// openByName returns a link to url with redis.test for its host. Its dials never time out,
// so only trying the second address beside the first can help.
func openByName(t *testing.T, url string, trust *tls.Config) *Link {
	t.Helper()
	return open(t, strings.Replace(url, secondIP, "redis.test", 1), Config{ClientOption: func(opt *rueidis.ClientOption) {
		opt.Dialer.Resolver = resolver(net.ParseIP(firstIP), net.ParseIP(secondIP))
		opt.Dialer.Timeout = time.Hour
		opt.ConnWriteTimeout = time.Hour
		opt.TLSConfig = trust
	}})
}

// patient returns a context that ends if a call hangs.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// hangBeside accepts connections at firstIP, on server's port, and never answers. The
// channel gets a value for each that its client has closed.
func hangBeside(t *testing.T, server *redistest.Server) <-chan struct{} {
	t.Helper()
	listener, err := net.Listen("tcp", strings.Replace(server.Addr(), secondIP, firstIP, 1))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skip("this system has only one loopback address")
	}
	require.NoError(t, err)
	closed := make(chan struct{}, 100)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
				closed <- struct{}{}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return closed
}

func startTLSServer(t *testing.T) (server *redistest.Server, trust *tls.Config) {
	t.Helper()
	server = redistest.Must(t, func() (s *redistest.Server, err error) {
		s, trust, err = redistest.StartTLSServer()
		return s, err
	})
	return server, trust
}

func TestAnAddressThatAcceptsAndHangsDoesNotHoldUpItsHost(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"redis", "rediss"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			var server *redistest.Server
			var trust *tls.Config
			if scheme == "rediss" {
				server, trust = startTLSServer(t)
			} else {
				server = redistest.NewServer(t)
			}
			closed := hangBeside(t, server)
			l := openByName(t, server.URL(), trust)
			require.NoError(t, ping(patient(t), l, "key"))
			select {
			case <-closed:
			case <-time.After(l.Timeout):
				require.FailNow(t, "the connection that hung was never made, or was left open")
			}
			require.NoError(t, ping(patient(t), l, "key"), "the loser's end is not the winner's")
		})
	}
}

func TestSubscriptionsUnderRESP2GoToTheAddressThatAnswered(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	hangBeside(t, server)
	node, err := openByName(t, server.URL()+"?protocol=2", nil).Primary(patient(t), "key")
	require.NoError(t, err)
	conn, err := node.Dial(patient(t))
	require.NoError(t, err)
	require.NoError(t, conn.Do(patient(t), conn.B().Subscribe().Channel("news").Build()).Error())
	listeners, err := server.Do("PUBLISH", "news", "").AsInt64()
	require.NoError(t, err)
	require.EqualValues(t, 1, listeners)
}

func TestAHostWithSeveralAddressesFailsWithTheErrorThatTellsMost(t *testing.T) {
	t.Parallel()
	guarded := redistest.NewServer(t, "--requirepass", "right")
	hangBeside(t, guarded)
	err := ping(patient(t), openByName(t, "redis://:wrong@"+guarded.Addr(), nil), "key")
	require.ErrorContains(t, err, "WRONGPASS")

	// Here nothing listens at the first address, so that fails first.
	untrusted, _ := startTLSServer(t)
	err = ping(patient(t), openByName(t, untrusted.URL(), &tls.Config{}), "key")
	require.ErrorContains(t, err, "certificate")
	require.True(t, errs.Lasting(err))
}

func TestAHostIsNotTakenForDownWhileOneOfItsAddressesIsSilent(t *testing.T) {
	t.Parallel()
	l := open(t, "redis://redis.test", Config{ClientOption: func(opt *rueidis.ClientOption) {
		opt.Dialer.Resolver = resolver(net.ParseIP(firstIP), net.ParseIP(secondIP))
		// This fails each dial before it connects.
		opt.Dialer.Control = func(_, addr string, _ syscall.RawConn) error {
			if hostOf(addr) == firstIP {
				return syscall.ECONNREFUSED
			}
			return context.DeadlineExceeded
		}
	}})
	require.ErrorIs(t, ping(patient(t), l, "key"), errTimeout)
}

func TestANameIsResolvedAgainBesideADialThatHangs(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	hangBeside(t, server)
	before, after := resolver(net.ParseIP(firstIP)), resolver(net.ParseIP(secondIP))
	var moved atomic.Bool
	l := open(t, strings.Replace(server.URL(), secondIP, "redis.test", 1), Config{ClientOption: func(opt *rueidis.ClientOption) {
		opt.Dialer.Timeout = time.Hour
		opt.Dialer.Control = func(string, string, syscall.RawConn) error {
			moved.Store(true)
			return nil
		}
		opt.Dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if moved.Load() {
				return after.Dial(ctx, network, addr)
			}
			return before.Dial(ctx, network, addr)
		}}
	}})
	require.NoError(t, ping(patient(t), l, "key"))
}

// connByName returns a Conn to server under the name redis.test. It is not yet dialed, and
// expected is the address that answered the time before.
func connByName(t *testing.T, l *Link, server *redistest.Server, expected string) *Conn {
	conn := &Conn{addr: strings.Replace(server.Addr(), secondIP, "redis.test", 1), ip: expected, dialPolicy: l.dialPolicy}
	conn.ctx, conn.cancel = context.WithCancelCause(t.Context())
	t.Cleanup(conn.Close)
	return conn
}

func TestADialNotesTheAddressThatAnswered(t *testing.T) {
	t.Parallel()
	server, trust := startTLSServer(t)
	hangBeside(t, server)
	l := openByName(t, server.URL(), trust)
	for _, expected := range []string{"", secondIP} {
		conn := connByName(t, l, server, expected)
		require.NoError(t, l.source.dial(conn, l.Timeout))
		require.Equal(t, secondIP, conn.ip)
		conn.DedicatedClient.Close()
	}
}

// A fleet that reconnects would else cost its server a handshake for each of the server's addresses.
func TestAHandshakeAtTheAddressThatAnsweredLastHasNoRival(t *testing.T) {
	t.Parallel()
	server, trust := startTLSServer(t)
	hangBeside(t, server)
	l := openByName(t, server.URL(), trust)
	race := newDialRace(l.source.(*ownSource).dialer, connByName(t, l, server, firstIP), time.Hour)
	ips := []string{secondIP, firstIP}

	// The head start is for a handshake that has begun. On a busy machine, to connect can take longer
	// than askNextAfter, so the race runs only once that is done.
	race.plan(ips)
	require.True(t, race.startNext(t.Context()))
	first := race.running[0]
	require.Equal(t, firstIP, first.ip)
	require.Eventually(t, first.handshakeBegun.Load, l.Timeout, time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), 10*askNextAfter)
	defer cancel()
	require.ErrorIs(t, race.run(ctx, ips), context.DeadlineExceeded)
	require.Equal(t, []string{secondIP}, race.queue, "the other address was not tried")
}
