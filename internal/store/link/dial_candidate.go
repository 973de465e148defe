package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// A candidate is a connection to one IP address, which becomes its Conn's if it answers first.
type candidate struct {
	dialer
	conn     *Conn
	addr, ip string

	ctx    context.Context // ends with conn, or when a socket has closed
	cancel context.CancelCauseFunc

	accepted       atomic.Bool // something listens at the address
	handshakeBegun atomic.Bool // a TLS handshake has begun, or may have
	handshakeDone  atomic.Bool // that is over
	adopted        atomic.Bool // from now on, its end is conn's too

	socket atomic.Pointer[socket] // the first that rueidis has been given

	// Only its race uses these.
	waited time.Duration // as of the latest look-up
	leave  context.CancelFunc

	// After greet, one of these is set.
	client rueidis.DedicatedClient
	err    error
}

func newCandidate(c *Conn, d dialer, addr, ip string) *candidate {
	k := &candidate{dialer: d, conn: c, addr: addr, ip: ip}
	k.ctx, k.cancel = context.WithCancelCause(c.ctx)
	return k
}

// greet connects and logs in, unless race ends first.
//
// It makes a rueidis client for k alone. Such a client has a shared connection, which it would
// redial unasked, and dedicated ones. So the first is refused its dial, and k is one of the others.
func (k *candidate) greet(race context.Context, opt rueidis.ClientOption) error {
	// rueidis cuts no handshake short, and keeps a connection that arrives after its Close.
	// Once it has the connection, it closes that better: what is written still arrives.
	handshake, abort := context.WithCancel(context.Background())
	giveUp := func() {
		k.cancel(nil)
		abort()
	}
	outlastRace := context.AfterFunc(race, giveUp)

	dedicated := false
	// Under RESP2 this is called again for subscriptions, which so reach the same server.
	opt.DialCtxFn = func(_ context.Context, _ string, options *net.Dialer, _ *tls.Config) (net.Conn, error) {
		if !dedicated || k.ctx.Err() != nil {
			return nil, rueidis.ErrClosing
		}
		conn, err := k.secure(k.addr, func(config *tls.Config) (net.Conn, error) { return k.connect(options, config) })
		if err != nil {
			return nil, err
		}
		context.AfterFunc(handshake, func() { _ = conn.Close() })
		s := newSocket(conn, k)
		if !k.socket.CompareAndSwap(nil, s) {
			k.link.Go(func() { k.closeWhenQuiet(s) })
		}
		return s, nil
	}
	client, err := rueidis.NewClient(opt)
	if client == nil {
		return err // race is about to end, and k with it
	}
	dedicated = true
	conn, _ := client.Dedicate()
	// rueidis closes the socket of a handshake that fails, and so ends k.ctx.
	if outlastRace() && k.socket.Load() != nil && k.ctx.Err() == nil {
		k.client = conn
		return nil
	}
	// Only a command tells why, and only before Close. It is not sent.
	err = conn.Do(race, conn.B().Ping().Build()).Error()
	giveUp()
	conn.Close()
	if cause := context.Cause(k.ctx); !errors.Is(cause, context.Canceled) {
		return cause // the server's own words, where rueidis saw only that it hung up
	}
	return cmp.Or(err, io.EOF)
}

// closeWhenQuiet looks after the socket that carries subscriptions under RESP2.
func (k *candidate) closeWhenQuiet(s *socket) {
	if s.awaitQuiet(func() (owing, silent time.Duration) { return k.opt.ConnWriteTimeout, 0 }) != nil {
		k.end(errTimeout)
		s.reset()
	}
}

// connect opens a socket to k's address, with TLS unless config is nil.
func (k *candidate) connect(options *net.Dialer, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(k.ctx, options.Timeout)
	defer cancel()
	var conn net.Conn
	var err error
	k.handshakeBegun.Store(config != nil && k.custom())
	switch {
	case k.opt.DialCtxFn != nil:
		conn, err = k.opt.DialCtxFn(k.ctx, k.addr, options, config) // a tunnel may last only as long as its context
	case k.opt.DialFn != nil:
		brief := *options
		brief.Timeout /= timeoutsPerDial // nothing can cut it short, and Close waits for it
		conn, err = k.opt.DialFn(k.addr, &brief, config)
	default:
		host, port, _ := net.SplitHostPort(k.addr)
		conn, err = options.DialContext(ctx, "tcp", net.JoinHostPort(k.ip, port))
		if err == nil && config != nil {
			conn = tls.Client(conn, named(config, cmp.Or(config.ServerName, host)))
		}
	}
	if err != nil {
		return nil, err
	}
	k.accepted.Store(true)
	k.handshakeBegun.Store(config != nil)
	conn, err = finishHandshake(ctx, conn)
	k.handshakeDone.Store(config != nil && err == nil)
	return conn, err
}

// adopt gives k's client to its Conn, or returns the refusal that k has met.
func (k *candidate) adopt() error {
	if k.err != nil {
		return k.err
	}
	k.conn.DedicatedClient = k.client
	k.conn.socket = k.socket.Load()
	k.conn.ip = k.ip
	k.adopted.Store(true)
	if k.ctx.Err() != nil { // it broke a moment ago, when end did not yet pass that on
		k.end(context.Cause(k.ctx))
	}
	return nil
}

// discard closes a candidate that has answered too late.
func (k *candidate) discard() {
	if k.client != nil {
		k.client.Close()
	}
}

// end notes that the connection has closed. The cause is nil unless the server gave one.
func (k *candidate) end(cause error) {
	k.cancel(cause)
	if k.adopted.Load() {
		k.conn.cancel(cause)
	}
}
