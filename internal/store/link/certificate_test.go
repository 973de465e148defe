package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// dialPeer has l dial host at router's port, as if a Cluster had named it.
func dialPeer(t *testing.T, l *Link, host string, router *redistest.Router) error {
	t.Helper()
	conn := &Conn{addr: net.JoinHostPort(host, router.Port()), dialPolicy: l.dialPolicy}
	conn.ctx, conn.cancel = context.WithCancelCause(t.Context())
	defer conn.Close()
	if err := l.source.dial(conn, l.dialPolicy.dialLimit()); err != nil {
		return Classify(err)
	}
	defer conn.DedicatedClient.Close()
	return Classify(conn.Do(patient(t), conn.B().Ping().Build()).Error())
}

// trusting has every name lead to this machine, and trusts authority alone.
func trusting(authority *redistest.Authority) func(*rueidis.ClientOption) {
	return func(opt *rueidis.ClientOption) {
		opt.Dialer.Resolver = resolver(net.IPv4(127, 0, 0, 1))
		opt.Sentinel.Dialer = opt.Dialer
		opt.TLSConfig.RootCAs = authority.Roots
		opt.Sentinel.TLSConfig.RootCAs = authority.Roots
	}
}

// dialWith returns an option for a custom dial function, which may change its copy of the
// TLS settings. It leaves the handshake to the first write.
func dialWith(change func(*tls.Config)) func(*rueidis.ClientOption) {
	return func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, config *tls.Config) (net.Conn, error) {
			conn, err := d.DialContext(ctx, "tcp", addr)
			if err != nil {
				return nil, err
			}
			config = config.Clone()
			change(config)
			return tls.Client(conn, config), nil
		}
	}
}

func TestWhichNameAPeerIsAskedForAndAcceptedUnder(t *testing.T) {
	t.Parallel()
	const seed, second, node, ip, chosen, stranger = "seed.test", "second.test", "node.test", "127.0.0.1", "chosen.test", "stranger.test"
	server := redistest.NewServer(t)
	authority, untrusted := redistest.NewAuthority(t), redistest.NewAuthority(t)

	type option = func(*rueidis.ClientOption)
	choose := func(opt *rueidis.ClientOption) { opt.TLSConfig.ServerName = chosen }
	otherRoots := func(opt *rueidis.ClientOption) { opt.TLSConfig.RootCAs = untrusted.Roots }
	nextYear := func(opt *rueidis.ClientOption) {
		opt.TLSConfig.Time = func() time.Time { return time.Now().AddDate(1, 0, 0) }
	}
	custom := dialWith(func(*tls.Config) {})
	dropCheck := dialWith(func(config *tls.Config) { config.VerifyConnection = nil })
	both := func(a, b option) option { return func(opt *rueidis.ClientOption) { a(opt); b(opt) } }

	for name, c := range map[string]struct {
		query  string
		option option
		peer   string
		shows  string // the host of each of its certificates
		asked  string // in the handshake that succeeds
		fails  string // part of the error, if none does
	}{
		"its own name":                {peer: node, shows: node, asked: node},
		"the URL's host":              {peer: node, shows: seed, asked: node},
		"the URL's second host":       {peer: node, shows: second, asked: node},
		"a second host, as itself":    {peer: second, shows: second, asked: second},
		"a second host, as the first": {peer: second, shows: seed, asked: second},
		"an IP, as the URL's host":    {peer: ip, shows: seed, asked: seed},
		"an IP, as itself":            {peer: ip, shows: ip, asked: seed},
		"right only if asked for":     {peer: node, shows: stranger + " " + seed, asked: seed},
		"another name":                {peer: node, shows: stranger, fails: "valid for stranger.test"},
		"an IP, under another name":   {peer: ip, shows: stranger, fails: "certificate"},
		"another authority":           {option: otherRoots, peer: node, shows: seed, fails: "unknown authority"},
		"expired":                     {option: nextYear, peer: node, shows: seed, fails: "expired"},

		"a chosen name":                  {option: choose, peer: node, shows: chosen, asked: chosen},
		"a chosen name, and its own":     {option: choose, peer: node, shows: node, fails: "not chosen.test"},
		"a chosen name, and the URL's":   {option: choose, peer: node, shows: seed, fails: "not chosen.test"},
		"skip_verify":                    {query: "?skip_verify", option: otherRoots, peer: node, shows: stranger, asked: node},
		"node hosts only":                {query: "?tls_verify_node_host=1", peer: node, shows: node, asked: node},
		"node hosts only, and the URL's": {query: "?tls_verify_node_host=1", peer: node, shows: seed, fails: "not node.test"},

		"a custom dial":                          {option: custom, peer: node, shows: node, asked: node},
		"a custom dial, and the URL's host":      {option: custom, peer: node, shows: seed, asked: node},
		"a custom dial, and another name":        {option: custom, peer: node, shows: stranger, fails: "valid for stranger.test"},
		"a dial that drops our check":            {option: dropCheck, peer: node, shows: seed, asked: seed},
		"a dial that drops it, and another root": {option: both(dropCheck, otherRoots), peer: node, shows: seed, fails: "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			var certificates []tls.Certificate
			for host := range strings.FieldsSeq(c.shows) {
				certificates = append(certificates, authority.Issue(t, host))
			}
			router := redistest.NewRouter(t, map[string]string{"": server.Addr()}, certificates...)
			option := trusting(authority)
			if c.option != nil {
				option = both(option, c.option)
			}
			l := open(t, "rediss://"+seed+","+second+c.query, Config{ClientOption: option})
			for range 2 { // the first dial may teach the link something
				err := dialPeer(t, l, c.peer, router)
				if c.fails != "" {
					require.ErrorContains(t, err, c.fails)
					require.True(t, errs.Lasting(err))
					continue
				}
				require.NoError(t, err)
				asked := router.Asked()
				require.Equal(t, c.asked, asked[len(asked)-1])
			}
		})
	}
}

// Once one peer has shown the URL's certificate, the link checks all certificates itself.
func TestOurOwnCheckOfACertificateIsAsStrictAsTheStandardOne(t *testing.T) {
	t.Parallel()
	routes := map[string]string{"": redistest.NewServer(t).Addr()}
	authority := redistest.NewAuthority(t)
	now := time.Now()
	var chainsSeen []int // by each of the user's checks
	var certificateVerdict, connectionVerdict error
	l := open(t, "rediss://seed.test", Config{ClientOption: func(opt *rueidis.ClientOption) {
		trusting(authority)(opt)
		opt.TLSConfig.Time = func() time.Time { return now }
		opt.TLSConfig.VerifyPeerCertificate = func(_ [][]byte, chains [][]*x509.Certificate) error {
			chainsSeen = append(chainsSeen, len(chains))
			return certificateVerdict
		}
		opt.TLSConfig.VerifyConnection = func(state tls.ConnectionState) error {
			chainsSeen = append(chainsSeen, len(state.VerifiedChains))
			return connectionVerdict
		}
	}})
	dial := func(certificate tls.Certificate) error {
		return dialPeer(t, l, "node.test", redistest.NewRouter(t, routes, certificate))
	}
	good := authority.Issue(t, "seed.test")
	require.NoError(t, dial(good))
	require.Equal(t, []int{1, 1}, chainsSeen)

	router := redistest.NewRouter(t, routes, good)
	require.NoError(t, dialPeer(t, l, "node.test", router))
	require.Equal(t, []string{"node.test"}, router.Asked(), "one handshake is enough now")

	require.NoError(t, dial(authority.Issue(t, "node.test")))
	require.ErrorContains(t, dial(authority.Issue(t, "stranger.test")), "valid for stranger.test")
	require.ErrorContains(t, dial(redistest.NewAuthority(t).Issue(t, "seed.test")), "unknown authority")

	connectionVerdict = errors.New("revoked")
	require.ErrorIs(t, dial(good), connectionVerdict)
	connectionVerdict = nil
	certificateVerdict = errors.New("not pinned")
	require.ErrorIs(t, dial(good), certificateVerdict)
	certificateVerdict = nil
	now = now.AddDate(1, 0, 0)
	require.ErrorContains(t, dial(good), "expired")
}

func TestASentinelsPrimaryIsAskedForByItsOwnName(t *testing.T) {
	t.Parallel()
	primary := redistest.NewServer(t)
	_, port, _ := net.SplitHostPort(primary.Addr())
	sentinel := redistest.Must(t, func() (*redistest.Server, error) {
		return redistest.StartLoneSentinel("sentinel resolve-hostnames yes\nsentinel announce-hostnames yes\n" +
			"sentinel monitor main localhost " + port + " 1")
	})
	authority := redistest.NewAuthority(t)
	routes := map[string]string{"": sentinel.Addr(), "localhost": primary.Addr()}
	router := redistest.NewRouter(t, routes, authority.Issue(t, "127.0.0.1"))

	l := open(t, "rediss://127.0.0.1?master_set=main", Config{ClientOption: func(opt *rueidis.ClientOption) {
		trusting(authority)(opt)
		opt.DialCtxFn = func(ctx context.Context, _ string, d *net.Dialer, config *tls.Config) (net.Conn, error) {
			return (&tls.Dialer{NetDialer: d, Config: config}).DialContext(ctx, "tcp", router.Addr())
		}
	}})
	calls := sets("", 1)
	requireAnswered(t, calls, runAll(patient(t), l, calls))
	require.NoError(t, primary.Do("GET", "0").Error())
}
