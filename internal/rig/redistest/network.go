package redistest

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/rueidis"
)

// A Network dials for rueidis clients, and plays what lies between them and their servers. It does
// not do TLS. The zero value is ready, and it is safe for concurrent use.
type Network struct {
	mu       sync.Mutex
	moved    map[string]string
	dialTime time.Duration
	dials    map[string]int
	conns    []*tappedConn
}

// Carry has a client dial through n.
func (n *Network) Carry(opt *rueidis.ClientOption) { opt.DialCtxFn = n.dial }

// Move leads new connections to addr to another address, as a change in DNS does.
func (n *Network) Move(addr, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.moved == nil {
		n.moved = map[string]string{}
	}
	n.moved[addr] = to
}

// SetDialTime makes each dial last d.
func (n *Network) SetDialTime(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialTime = d
}

// Forget has each open connection reset at its next write, as a NAT does to one that was idle.
func (n *Network) Forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.conns {
		c.forgotten = true
	}
}

// Dials returns how often addr was dialled.
func (n *Network) Dials(addr string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.dials[addr]
}

// Sent returns what was written on each connection that has carried a command, by its name.
func (n *Network) Sent(command string) (transcripts []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.conns {
		if sent := c.sent.String(); strings.Contains(sent, "\r\n"+command+"\r\n") {
			transcripts = append(transcripts, sent)
		}
	}
	return transcripts
}

func (n *Network) dial(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
	n.mu.Lock()
	if n.dials == nil {
		n.dials = map[string]int{}
	}
	n.dials[addr]++
	addr, wait := cmp.Or(n.moved[addr], addr), n.dialTime
	n.mu.Unlock()

	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &tappedConn{Conn: conn, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.conns = append(n.conns, c)
	return c, nil
}

type tappedConn struct {
	net.Conn
	network *Network // whose mutex guards the rest

	forgotten bool
	sent      strings.Builder
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.network.mu.Lock()
	c.sent.Write(p)
	forgotten := c.forgotten
	c.network.mu.Unlock()
	if forgotten {
		_ = c.Close()
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.ECONNRESET}
	}
	return c.Conn.Write(p)
}
