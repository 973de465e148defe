package manager_test

import (
	"bytes"
	"net"
	"strings"
	"testing"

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
