package manager_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// An enterpriseConn answers INFO server as the proxy of Redis Enterprise does: with a run id
// and an uptime that are its own, and so outlast a restart of the server behind it.
type enterpriseConn struct {
	net.Conn
	replies *bufio.Reader
	unread  []byte // of the element that was last taken from replies
}

func asEnterprise(conn net.Conn) net.Conn {
	return &enterpriseConn{Conn: conn, replies: bufio.NewReader(conn)}
}

func (c *enterpriseConn) Read(p []byte) (n int, err error) {
	if len(c.unread) == 0 {
		if c.unread, err = c.nextElement(); err != nil {
			return 0, err
		}
	}
	n = copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// nextElement returns one line of RESP, or a whole verbatim text, as INFO's reply is.
func (c *enterpriseConn) nextElement() ([]byte, error) {
	line, err := c.replies.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var size int
	if _, notText := fmt.Sscanf(string(line), "=%d\r\n", &size); notText != nil {
		return line, nil
	}
	body := make([]byte, size+len("\r\n"))
	if _, err := io.ReadFull(c.replies, body); err != nil {
		return nil, err
	}
	text := string(body[:size])
	if strings.HasPrefix(text, "txt:# Server") {
		text = fmt.Sprintf("txt:# Server\r\nredis_build_id:%040d\r\nredis_mode:standalone\r\nrun_id:proxy at %s\r\n"+
			"uptime_in_seconds:8640000\r\nlru_clock:0\r\n", 0, c.RemoteAddr())
	}
	return fmt.Appendf(nil, "=%d\r\n%s\r\n", len(text), text), nil
}

func TestRedlockIsSafeFromARestartThatAProxyHides(t *testing.T) {
	t.Parallel()
	cfg := manager.Config{ClientOption: dialThrough(asEnterprise)}
	servers := startGroup(t, 3)
	// The server that remembers is the last to answer.
	last := redistest.NewProxy(t, servers[0].Addr())
	last.SetDelay(5 * time.Millisecond)
	urls := []string{last.URL(), servers[1].URL(), servers[2].URL()}
	rivals := []*manager.Manager{knowing(t, cfg, servers, urls...), open(t, cfg, urls...)}

	h := holdOnTwoOfThree(t, servers, "job", manager.WithFixedLease(never))
	require.NoError(t, servers[1].Restart())
	for _, rival := range rivals {
		require.NoError(t, rival.Ping(t.Context()))
		require.Error(t, refusalAfter(t, servers[1], rival, "job"))
	}
	require.NoError(t, h.Err())

	contend(t, rivals, 2, 5)
	servers[2].Kill()
	unlockEach(t, lock(t, rivals[0], "with a server down"))
}

func TestRedlockGivesAProxyThatHidesRestartsOneVote(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 2)
	servers[1].Kill() // so every vote needs both of the other's names
	const otherName = "[::ffff:127.0.0.1]"
	urls := append(servers.URLs(), strings.Replace(servers[0].URL(), "127.0.0.1", otherName, 1))
	m := open(t, manager.Config{ClientOption: dialThrough(asEnterprise)}, urls...)
	_, err := m.TryLock(t.Context(), "job")
	require.ErrorContains(t, err, "URLs 1 and 3 name the same server")
	require.ErrorContains(t, m.Ping(t.Context()), "URLs 1 and 3 name the same server")
}
