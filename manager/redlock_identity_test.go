package manager_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// An address is not a server: what is behind it can restart, or be another.

// knowing returns a manager that has had replies from each of the servers at urls.
func knowing(t *testing.T, cfg manager.Config, servers redistest.Group, urls ...string) *manager.Manager {
	t.Helper()
	m := open(t, cfg, urls...)
	h := lock(t, m, "known/"+m.Stats().Process)
	awaitKey(t, servers, "known/"+m.Stats().Process, 1)
	unlockEach(t, h)
	awaitKey(t, servers, "known/"+m.Stats().Process, 0)
	return m
}

// refusalAfter tries for a lock until the restarted server has voted, and returns the last error.
func refusalAfter(t *testing.T, restarted *redistest.Server, m *manager.Manager, name string, opts ...manager.Option) (err error) {
	t.Helper()
	grants := func() int {
		n, err := restarted.Calls("HSET")
		require.NoError(t, err)
		return n
	}
	before := grants()
	eventually(t, "the restarted server grants", func() bool {
		_, err = m.TryLock(t.Context(), name, opts...)
		require.Error(t, err, "two holders")
		return grants() > before
	})
	return err
}

func TestRedlockKeepsAHoldThatARestartedServerForgot(t *testing.T) {
	t.Parallel()
	slow(t)
	for name, c := range map[string]struct {
		holds, wants manager.Option
	}{
		"a renewed lease":                 {},
		"a lease longer than the rival's": {manager.WithFixedLease(never), manager.WithFixedLease(time.Second)},
		"a reader":                        {holds: manager.WithShared()},
		"a writer, against a reader":      {wants: manager.WithShared()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := startGroup(t, 3)
			h := holdOnTwoOfThree(t, servers, "job", c.holds)
			time.Sleep(3 * time.Second) // or the restart would pass for part of a new deployment
			require.NoError(t, servers[1].Restart())
			time.Sleep(time.Second) // the rival's lease

			// The server that remembers is the last to answer.
			slow := redistest.NewProxy(t, servers[0].Addr())
			slow.SetDelay(5 * time.Millisecond)
			rival := open(t, manager.Config{}, slow.URL(), servers[1].URL(), servers[2].URL())
			require.NoError(t, rival.Ping(t.Context()))
			require.Error(t, refusalAfter(t, servers[1], rival, "job", c.wants))
			require.NoError(t, h.Err())
			requireFree(t, rival, "another")

			_ = h.Unlock() // which cannot tell whether a majority still had it
			unlockEach(t, lock(t, rival, "job", c.wants))
		})
	}
}

func TestRedlockSeesARestartAtOnceIfItKnewTheServer(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	first := redistest.NewProxy(t, servers[0].Addr())
	rival := knowing(t, manager.Config{Lease: never}, servers, first.URL(), servers[1].URL(), servers[2].URL())
	h := holdOnTwoOfThree(t, servers, "job")
	require.NoError(t, servers[1].Restart())
	require.Error(t, refusalAfter(t, servers[1], rival, "job"))

	// A server that cannot be heard may still have the holder.
	first.Refuse()
	err := refusalAfter(t, servers[1], rival, "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "started within the lease, and "+first.Addr())
	require.NoError(t, h.Err())
}

func TestRedlockGrantsLocksThroughoutARollingRestart(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	m := knowing(t, manager.Config{Lease: never}, servers, servers.URLs()...)
	for _, server := range servers {
		server.Kill()
		unlockEach(t, lock(t, m, "while down "+server.Addr()))
		require.NoError(t, server.Restart())
		unlockEach(t, lock(t, m, "when back "+server.Addr()))
	}
	// The last holder's key on any one server now counts against a grant.
	rivals := []*manager.Manager{m, open(t, manager.Config{Recheck: never}, servers.URLs()...), knowing(t, manager.Config{Recheck: never}, servers, servers.URLs()...)}
	require.NoError(t, servers[0].Restart())
	contend(t, rivals, 1, 50)
}

func TestRedlockServesTheCallersWhoseVotesAServerDiesIn(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	m := knowing(t, manager.Config{Lease: never}, servers, servers.URLs()...)
	require.NoError(t, servers[0].Restart())
	restarted := func() bool {
		unlockEach(t, lock(t, m, "finds it back"))
		calls, err := servers[0].Calls("HSET")
		return err == nil && calls > 0
	}
	eventually(t, "the restarted server votes", restarted)

	var killed atomic.Bool
	time.AfterFunc(50*time.Millisecond, func() {
		servers[1].Kill()
		killed.Store(true)
	})
	crowd(10, 10, func(i int) {
		for n := 0; !killed.Load(); n++ {
			h, err := m.Lock(t.Context(), fmt.Sprint(i, "/", n), manager.WithWait(patience))
			if assert.NoError(t, err) {
				_ = h.Unlock() // which may find no majority, if the dead server had granted it
			}
		}
	})
}

func TestRedlockIsSafeFromARestartWithoutINFO(t *testing.T) {
	t.Parallel()
	servers := redistest.Group{}
	var urls []string
	for range 3 {
		server := redistest.NewServer(t, strings.Fields("--user locks on >secret ~* &* +@all -info")...)
		servers, urls = append(servers, server), append(urls, "redis://locks:secret@"+server.Addr())
	}
	h := holdOnTwoOfThree(t, servers, "job")
	require.NoError(t, servers[1].Restart())
	rival := open(t, manager.Config{}, urls...)
	require.NoError(t, rival.Ping(t.Context()))
	require.Error(t, refusalAfter(t, servers[1], rival, "job"))
	require.NoError(t, h.Err())

	contend(t, []*manager.Manager{rival, open(t, manager.Config{}, urls...)}, 2, 10)
	servers[0].Kill()
	unlockEach(t, lock(t, rival, "another"))
}

// A movingName is a host name that the test can point at another server.
type movingName struct {
	*redistest.Proxy // where it points at first
	to               atomic.Pointer[redistest.Proxy]
}

func newMovingName(t *testing.T, server *redistest.Server) *movingName {
	t.Helper()
	n := &movingName{Proxy: redistest.NewProxy(t, server.Addr())}
	n.to.Store(n.Proxy)
	return n
}

func (n *movingName) move(t *testing.T, server *redistest.Server) {
	t.Helper()
	n.to.Swap(redistest.NewProxy(t, server.Addr())).Cut()
}

func (n *movingName) resolve(opt *rueidis.ClientOption) {
	opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
		if addr == n.Addr() {
			addr = n.to.Load().Addr()
		}
		return d.DialContext(ctx, "tcp", addr)
	}
}

func TestRedlockGivesAServerOneVoteWhenAnAddressMovesToIt(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	second := newMovingName(t, servers[1])
	rival := knowing(t, manager.Config{ClientOption: second.resolve}, servers, servers[0].URL(), second.URL(), servers[2].URL())
	h := holdOnTwoOfThree(t, servers, "job")

	second.move(t, servers[2])
	for range 3 { // the first attempts may find the connection closed
		require.Error(t, refusalAfter(t, servers[2], rival, "job"))
	}
	require.NoError(t, h.Err())
	err := failedPing(t, rival)
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "URLs 2 and 3 name the same server")
}

// failedPing returns the error of the first Ping that fails. One that a majority has answered does
// not wait for a server that is late, and so cannot compare that one with the others.
func failedPing(t *testing.T, m *manager.Manager) (err error) {
	t.Helper()
	eventually(t, "a Ping fails", func() bool {
		err = m.Ping(t.Context())
		return err != nil
	})
	return err
}

func TestRedlockForgetsThatTwoAddressesLedToOneServer(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	second := newMovingName(t, servers[0])
	servers[2].Kill() // so every vote needs both addresses
	m := open(t, manager.Config{ClientOption: second.resolve}, servers[0].URL(), second.URL(), servers[2].URL())
	_, err := m.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "URLs 1 and 2 name the same server")

	second.move(t, servers[1])
	eventually(t, "the servers are two again", func() bool { return m.Ping(t.Context()) == nil })
	unlockEach(t, lock(t, m, "job"))
}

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
	require.ErrorContains(t, failedPing(t, m), "URLs 1 and 3 name the same server")
}
