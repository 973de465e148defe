package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// A candidate is a connection to one IP address, which its Conn adopts if it answers first.
type candidate struct {
	// These are fixed by newCandidate.

	// dialer has the options to connect by.
	dialer
	// conn is the Conn that is being dialed. All the candidates of a race have the same.
	conn *Conn
	// ip is the address to connect to, at the port of conn.addr. It is "" with a custom dial function.
	ip string
	// ctx ends with conn, when one of the candidate's sockets has closed, or when its greeting is
	// given up. Its cause says why, if that is known.
	ctx context.Context
	// cancel ends ctx, but not conn. See end.
	cancel context.CancelCauseFunc

	// These guard themselves.

	// accepted is set for good once something has accepted a connection at the address.
	accepted atomic.Bool
	// handshakeBegun says that a TLS handshake has begun, or may have inside a custom dial function.
	// It stays set when the handshake is over.
	handshakeBegun atomic.Bool
	// handshakeDone says that the latest TLS handshake has succeeded.
	handshakeDone atomic.Bool
	// adopted is set for good when conn adopts the candidate. From then on, its end is conn's too.
	adopted atomic.Bool
	// socket is the first that rueidis has been given, or nil. Under RESP2 there may be a second.
	socket atomic.Pointer[socket]

	// Only the goroutine of the race uses these.

	// waited is how long the candidate has been in the race, counted in whole periods between look-ups.
	waited time.Duration
	// leave takes the candidate out of the race. It is set when the candidate starts.
	leave context.CancelFunc

	// The candidate's own goroutine sets one of these, before it offers the candidate to the race.

	// client speaks to the server. It is nil unless greet has succeeded.
	client rueidis.DedicatedClient
	// err is why greet has failed, or nil.
	err error
}

func newCandidate(conn *Conn, d dialer, ip string) *candidate {
	k := &candidate{dialer: d, conn: conn, ip: ip}
	k.ctx, k.cancel = context.WithCancelCause(conn.ctx)
	return k
}

// greet connects and logs in, unless inRace ends first.
//
// It makes a rueidis client for k alone. Such a client has a shared connection, which it would redial
// unasked, and dedicated ones. So the dial of the first is made to fail, and k is one of the others.
func (k *candidate) greet(inRace context.Context, opt rueidis.ClientOption) error {
	// rueidis cuts no handshake short, and keeps a connection that arrives after its Close. So to give
	// up, greet closes the socket itself. After a greeting that is left to rueidis, which does it better:
	// what has been written still arrives.
	handshake, abort := context.WithCancel(context.Background())
	giveUp := func() {
		k.cancel(nil)
		abort()
	}
	stopGiveUp := context.AfterFunc(inRace, giveUp)

	dedicated := false
	// Under RESP2 this is called again for subscriptions, which so reach the same server.
	opt.DialCtxFn = func(_ context.Context, _ string, options *net.Dialer, _ *tls.Config) (net.Conn, error) {
		if !dedicated || k.ctx.Err() != nil {
			return nil, rueidis.ErrClosing
		}
		return k.openSocket(handshake, options)
	}
	client, err := rueidis.NewClient(opt)
	if client == nil {
		return err // inRace is about to end, and k with it
	}
	dedicated = true
	conn, _ := client.Dedicate() // this dials, and logs in

	inTime := stopGiveUp()
	// rueidis closes the socket of a handshake that fails, and so ends k.ctx.
	if inTime && k.socket.Load() != nil && k.ctx.Err() == nil {
		k.client = conn
		return nil
	}
	// Only a command tells why the dial failed, and only before Close. It is not sent.
	err = conn.Do(inRace, conn.B().Ping().Build()).Error()
	giveUp()
	conn.Close()
	return whyDialFailed(k.ctx, err)
}

// openSocket returns a new socket for rueidis, which is closed if handshake ends.
func (k *candidate) openSocket(handshake context.Context, options *net.Dialer) (net.Conn, error) {
	conn, err := k.secure(k.conn.addr, func(config *tls.Config) (net.Conn, error) { return k.connect(options, config) })
	if err != nil {
		return nil, err
	}
	context.AfterFunc(handshake, func() { _ = conn.Close() })
	s := newSocket(conn, k)
	if isFirst := k.socket.CompareAndSwap(nil, s); !isFirst {
		k.link.Go(func() { k.closeWhenQuiet(s) })
	}
	return s, nil
}

// closeWhenQuiet supervises the second socket, which carries subscriptions under RESP2.
func (k *candidate) closeWhenQuiet(s *socket) {
	limits := func() (owing, silent time.Duration) { return k.opt.ConnWriteTimeout, 0 }
	if spell := s.awaitQuiet(limits); spell != nil {
		k.end(errTimeout)
		s.reset()
	}
}

// connect opens a connection to k's address, with TLS unless config is nil.
func (k *candidate) connect(options *net.Dialer, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(k.ctx, options.Timeout)
	defer cancel()
	usesTLS := config != nil
	k.handshakeBegun.Store(usesTLS && k.custom())
	conn, err := k.dialNetwork(ctx, options, config)
	if err != nil {
		return nil, err
	}
	k.accepted.Store(true)
	k.handshakeBegun.Store(usesTLS)
	conn, err = finishHandshake(ctx, conn)
	k.handshakeDone.Store(usesTLS && err == nil)
	return conn, err
}

// dialNetwork calls the user's dial function, or else dials k's IP address. A TLS connection that
// it returns may have yet to do its handshake.
func (k *candidate) dialNetwork(ctx context.Context, options *net.Dialer, config *tls.Config) (net.Conn, error) {
	addr := k.conn.addr
	switch {
	case k.opt.DialCtxFn != nil:
		// It gets k.ctx and not ctx, since a tunnel may last only as long as its context.
		return k.opt.DialCtxFn(k.ctx, addr, options, config)
	case k.opt.DialFn != nil:
		// It gets less time, since nothing can cut it short, and Close waits for it.
		brief := *options
		brief.Timeout /= timeoutsPerDial
		return k.opt.DialFn(addr, &brief, config)
	}
	host, port, _ := net.SplitHostPort(addr)
	conn, err := options.DialContext(ctx, "tcp", net.JoinHostPort(k.ip, port))
	if err != nil || config == nil {
		return conn, err
	}
	return tls.Client(conn, named(config, cmp.Or(config.ServerName, host))), nil
}

// adopt gives k's client to its Conn, or returns the error reply that k has met.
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

// end notes that the candidate's connection has closed, and ends the Conn that has adopted it. The
// cause is nil unless it is known.
func (k *candidate) end(cause error) {
	k.cancel(cause)
	if k.adopted.Load() {
		k.conn.cancel(cause)
	}
}
