//go:build load

package manager_test

import (
	"context"
	"crypto/tls"
	"flag"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A tlsGate stands before a server, and makes it as slow as TLS would. Redis has one thread. It
// takes all the handshakes that have come, even of clients that have left since, and answers
// nobody meanwhile. The gate waits where Redis would compute, and encrypts nothing.
type tlsGate struct {
	cost       atomic.Int64 // of a handshake
	handshakes atomic.Int64 // that have been asked for
	waiting    chan chan struct{}
	busy       sync.RWMutex // held during handshakes

	mu    sync.Mutex
	conns []net.Conn
}

func newTLSGate(t *testing.T) *tlsGate {
	g := &tlsGate{waiting: make(chan chan struct{}, 100_000)}
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	go func() {
		for {
			select {
			case first := <-g.waiting:
				g.shakeHands(ctx, first)
			case <-ctx.Done():
				return
			}
		}
	}()
	return g
}

// shakeHands is one round of the server's loop.
func (g *tlsGate) shakeHands(ctx context.Context, first chan struct{}) {
	round := []chan struct{}{first}
	for range len(g.waiting) {
		round = append(round, <-g.waiting)
	}
	g.busy.Lock()
	defer g.busy.Unlock()
	at := time.Now()
	for _, done := range round {
		at = at.Add(time.Duration(g.cost.Load()))
		if ctx.Err() == nil {
			time.Sleep(time.Until(at))
		}
		close(done)
	}
}

func (g *tlsGate) carry(opt *rueidis.ClientOption) {
	opt.TLSConfig = &tls.Config{}
	opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
		conn, err := d.DialContext(ctx, "tcp", addr)
		if err != nil {
			return nil, err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.conns = append(g.conns, conn)
		return gatedConn{conn, g}, nil
	}
}

// cut breaks every connection.
func (g *tlsGate) cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.conns {
		_ = conn.Close()
	}
	g.conns = nil
}

type gatedConn struct {
	net.Conn
	gate *tlsGate
}

// HandshakeContext is how the link knows a TLS connection.
func (c gatedConn) HandshakeContext(ctx context.Context) error {
	done := make(chan struct{})
	c.gate.handshakes.Add(1)
	c.gate.waiting <- done
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil {
		c.gate.busy.RLock()
		defer c.gate.busy.RUnlock()
	}
	return n, err
}

// The server has the work of 800 handshakes of 6 ms, however many processes share it. That many
// managers need most of a core for their pings and polls, so by default there are fewer.
var fleetSize = flag.Int("fleet", 200, "how many processes reconnect in TestLoadOfAFleetThatReconnects")

func TestLoadOfAFleetThatReconnects(t *testing.T) {
	const lease = 30 * time.Second
	processes := *fleetSize
	server, gate := redistest.NewServer(t), newTLSGate(t)
	holds := make([]*manager.Hold, processes)
	ctx, stop := context.WithCancel(t.Context())
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()
	crowd(50, processes, func(i int) {
		m := open(t, manager.Config{Lease: lease, ClientOption: gate.carry}, server.URL())
		holds[i-1] = lock(t, m, "held"+strconv.Itoa(i))
		watches.Go(func() {
			for range m.Watch(ctx, "watched") { //nolint:errcheck // the cut is an outage, and only the feed's dials matter
			}
		})
	})
	// Each has a connection for calls, one for notices, and one for its watch.
	connected := func() bool {
		clients, err := server.Info("clients")
		require.NoError(t, err)
		return clients["connected_clients"] == strconv.Itoa(3*processes+1)
	}
	eventually(t, "all are connected", connected)

	before, cutAt := gate.handshakes.Load(), time.Now()
	gate.cost.Store(int64(800 * 6 * time.Millisecond / time.Duration(processes)))
	gate.cut()
	lost := func() (n int) {
		for _, h := range holds {
			if h.Err() != nil {
				n++
			}
		}
		return n
	}
	renewed := func() bool {
		for _, h := range holds {
			if h.Deadline().Before(cutAt.Add(lease)) {
				return false
			}
		}
		return true
	}
	for lost() == 0 && (!renewed() || len(gate.waiting) > 0 || !connected()) {
		require.Less(t, time.Since(cutAt), 2*lease, "the fleet has not settled")
		time.Sleep(200 * time.Millisecond)
	}
	handshakes := gate.handshakes.Load() - before
	t.Logf("%d handshakes in %v", handshakes, time.Since(cutAt))
	gate.cost.Store(0)
	assert.Zero(t, lost(), "holds were lost")
	assert.Less(t, handshakes, int64(5*processes))
}
