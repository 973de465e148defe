package manager_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A slowLog takes 100 ms for each line.
type slowLog struct{ logbook }

func (l *slowLog) Write(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	return l.logbook.Write(p)
}

func TestCloseLetsTheLastWarningReachTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, log := managertest.NewServer(t), new(slowLog)
		m := server.Manager(manager.Config{Logger: slog.New(slog.NewTextHandler(log, nil))})
		lock(t, m, "job")
		server.Lose("job")
		require.NoError(t, m.Close(t.Context()))
		require.Contains(t, log.String(), "lock lost")
	})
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

func TestCloseDoesNotHangOnAnOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: 500 * time.Millisecond})
	h := lock(t, a, "job", manager.WithFixedLease(never))
	proxy.Silence()
	waiter := goLock(t.Context(), a, "other")
	requireOnly(t, h.Unlock(), manager.ErrUnavailable)
	closed := make(chan error)
	go func() { closed <- a.Close(context.Background()) }()
	requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
	require.NoError(t, receive(t, closed))
}
