package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync/atomic"

	"github.com/redis/rueidis"
)

// A dialer makes connections by a set of options.
type dialer struct {
	link *Link
	opt  rueidis.ClientOption
}

// dial makes a rueidis client for c alone. Such a client has a shared connection,
// which it would redial unasked, and dedicated ones. So the first is refused its
// dial, and c is one of the others.
func (d dialer) dial(c *Conn, addr string) error {
	// rueidis cuts no handshake short, and keeps a connection that arrives after its Close.
	// Once it has the connection, it closes that better: what is written still arrives.
	handshake, abort := context.WithCancel(context.Background())
	defer context.AfterFunc(c.ctx, abort)()

	opt := d.optionsFor(addr)
	dedicated := false
	c.resp2 = opt.AlwaysRESP2
	opt.DialCtxFn = func(_ context.Context, addr string, options *net.Dialer, config *tls.Config) (net.Conn, error) {
		if !dedicated || !c.alive() {
			return nil, rueidis.ErrClosing
		}
		conn, err := d.secure(c.ctx, addr, options, config)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(handshake, func() { _ = conn.Close() })
		return &socket{Conn: conn, owner: c}, nil
	}
	client, err := rueidis.NewClient(opt)
	if client == nil {
		return err
	}
	dedicated = true
	c.DedicatedClient, _ = client.Dedicate()
	return nil
}

// secure dials addr. Where the name to verify is only the first host of the URL, a
// server may show a certificate for its own address instead.
func (d dialer) secure(ctx context.Context, addr string, options *net.Dialer, config *tls.Config) (net.Conn, error) {
	conn, err := d.connect(ctx, addr, options, config)
	if host := hostOf(addr); errors.As(err, new(x509.HostnameError)) && config != nil &&
		config.ServerName == hostOf(d.opt.InitAddress[0]) && config.ServerName != host {
		return d.connect(ctx, addr, options, named(config, host))
	}
	return conn, err
}

func (d dialer) connect(ctx context.Context, addr string, options *net.Dialer, config *tls.Config) (net.Conn, error) {
	switch {
	case d.opt.DialCtxFn != nil:
		return d.opt.DialCtxFn(ctx, addr, options, config)
	case d.opt.DialFn != nil:
		return d.opt.DialFn(addr, options, config)
	}
	return d.link.dialTCP(ctx, addr, options, config)
}

// dialTCP tries a host's addresses side by side. net.Dialer would give a silent
// one at least 2 s, which by default is all the time there is.
func (l *Link) dialTCP(ctx context.Context, addr string, d *net.Dialer, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(addr)
	ips, err := d.Resolver.LookupHost(ctx, host)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	conn, err := first(ctx, l, ips, func(ctx context.Context, ip string) (net.Conn, error) {
		return d.DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
	}, func(late net.Conn) { _ = late.Close() })
	if err != nil || config == nil {
		return conn, err
	}
	secure := tls.Client(conn, named(config, cmp.Or(config.ServerName, host)))
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

func named(config *tls.Config, name string) *tls.Config {
	config = config.Clone()
	config.ServerName = name
	return config
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

// A socket tells its Conn when rueidis has closed it, so that no call is wasted on it.
// If a server turns a new connection away, rueidis reports only that it hung up. So
// the socket also passes on what the server said first.
type socket struct {
	net.Conn
	owner *Conn
	heard atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if !s.heard.Load() && !s.heard.Swap(true) {
		if words := turnedAway.FindSubmatch(p[:n]); words != nil {
			s.owner.cancel(saidFirst(words[1]))
		} else if alert(err) {
			s.owner.cancel(err)
		}
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil && !s.heard.Load() {
		_, _ = s.Read(make([]byte, 256))
	}
	return n, err
}

func (s *socket) Close() error {
	s.owner.Close()
	return s.Conn.Close()
}
