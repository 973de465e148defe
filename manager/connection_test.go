package manager_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A dragonflyConn has its server take a HELLO with no version for HELLO 2, as Dragonfly does.
type dragonflyConn struct{ net.Conn }

func (c dragonflyConn) Write(p []byte) (int, error) {
	_, err := c.Conn.Write(bytes.ReplaceAll(p, []byte("*1\r\n$5\r\nHELLO\r\n"), []byte("*2\r\n$5\r\nHELLO\r\n$1\r\n2\r\n")))
	return len(p), err
}

func TestAServerThatTakesABareHelloForRESP2CrashesNobody(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	asDragonfly := dialThrough(func(conn net.Conn) net.Conn { return dragonflyConn{conn} })
	exerciseAt(t, manager.Config{Recheck: never, Prefix: "own:", ClientOption: asDragonfly}, server.URL())

	for _, url := range []string{server.URL(), server.URL() + "?protocol=2"} {
		cfg := manager.Config{Recheck: never, Prefix: url, ClientOption: asDragonfly}
		exercise(t, lend(t, cfg, url), lend(t, cfg, url))
	}
}

func TestAURLThatAsksForRESP2NeverGetsRESP3(t *testing.T) {
	t.Parallel()
	var network redistest.Network
	exerciseAt(t, manager.Config{Recheck: never, ClientOption: network.Carry}, redistest.NewServer(t).URL()+"?protocol=2")
	sent := strings.Join(network.Sent("HELLO"), "")
	require.Contains(t, sent, "HELLO\r\n$1\r\n2\r\n")
	require.NotContains(t, sent, "HELLO\r\n$1\r\n3\r\n")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	var trust *tls.Config
	server := redistest.Must(t, func() (s *redistest.Server, err error) {
		s, trust, err = redistest.StartTLSServer()
		return s, err
	})
	exerciseAt(t, manager.Config{
		Recheck:      never,
		ClientOption: func(opt *rueidis.ClientOption) { opt.TLSConfig.RootCAs = trust.RootCAs },
	}, server.URL())

	err := receive(t, goLock(t.Context(), open(t, manager.Config{}, server.URL()), "job")).err
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "certificate")
}

func TestPassword(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, "--requirepass", "s3/cret")
	exerciseAt(t, manager.Config{Recheck: never}, "redis://:s3%2Fcret@"+server.Addr())

	noAuth := redistest.NewServer(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	for url, want := range map[string]string{
		"redis://:hunter2@" + server.Addr(): "WRONGPASS",
		"redis://" + server.Addr():          "NOAUTH",
		"redis://:hunter2@" + noAuth.Addr(): "AUTH",
	} {
		var log logbook
		m := open(t, manager.Config{Logger: log.logger()}, url)
		err := receive(t, goLock(t.Context(), m, "job")).err // at once, though it would wait for ever
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, want)
		require.NoError(t, m.Close(t.Context()))
		require.Contains(t, log.String(), want)
		require.NotContains(t, err.Error()+log.String(), "hunter2")
	}
}

func TestRESP2(t *testing.T) {
	t.Parallel()
	exerciseAt(t, manager.Config{Recheck: never}, redistest.NewServer(t).URL()+"?protocol=2")
}
