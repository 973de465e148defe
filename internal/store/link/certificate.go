package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/redis/rueidis"
)

// A TLS name does two jobs. It is asked for (SNI), by which a router in front of many
// servers picks one. And it is verified. One rule serves every peer, whether the URL, a
// Cluster or a sentinel has named it:
//
//   - Ask for the peer's own host. An IP address cannot be asked for, so ask for the URL's first host then.
//   - Accept a certificate for the peer's own host, or for any host of the URL.
//
// That holds while the ServerName is the URL's first host, as a rediss:// URL leaves it. Any
// other ServerName is the user's choice, and does both jobs for every peer. With none, as
// after tls_verify_node_host, each peer's own host does both.

// errUnverified is the error of a custom dial function that has dropped our check of a certificate.
var errUnverified = errors.New("the dial function has not run the check of the certificate that it was given")

// A connectFunc opens a connection with the given TLS settings, or without TLS if they are nil.
type connectFunc func(*tls.Config) (net.Conn, error)

// namesURLHost reports whether config's ServerName is the one that opt's URL gave it.
func namesURLHost(config *tls.Config, opt rueidis.ClientOption) bool {
	if config == nil || config.ServerName == "" || len(opt.InitAddress) == 0 {
		return false
	}
	return config.ServerName == hostOf(opt.InitAddress[0])
}

// secure calls connect with the TLS settings for addr, which are nil without TLS. It
// calls it again only after a certificate for the wrong name: a router that has merely
// lost this peer would lead a request for another name to another server.
func (d dialer) secure(addr string, connect connectFunc) (net.Conn, error) {
	config := d.opt.TLSConfig
	if !namesURLHost(config, d.opt) {
		return connect(config)
	}
	asked, other, accepted := d.tlsNames(addr)

	// crypto/tls verifies the name that it asks for. Leave it to do so wherever that is enough.
	var conn net.Conn
	var err error
	acceptOthers := d.showsOtherName.Load() && !config.InsecureSkipVerify
	if !acceptOthers {
		conn, err = connect(named(config, asked))
		wrong, isWrongName := errors.AsType[x509.HostnameError](err)
		if !isWrongName {
			return conn, err
		}
		// With InsecureSkipVerify the complaint was that of the user's own check, which we do not replace.
		acceptOthers = !config.InsecureSkipVerify && isForAny(wrong.Certificate, accepted)
	}
	if acceptOthers {
		conn, err = connectAccepting(named(config, asked), accepted, connect)
		if err == nil {
			d.showsOtherName.Store(true)
		}
		if !errors.As(err, new(*tls.CertificateVerificationError)) {
			return conn, err
		}
	}
	if other == asked {
		return nil, err
	}
	// A server with several certificates may show the right one only when asked for it.
	return connect(named(config, other))
}

// tlsNames returns the name to ask addr for, the name to ask for if that shows a wrong certificate,
// and the names that its certificate may have.
func (d dialer) tlsNames(addr string) (asked, other string, accepted []string) {
	host := hostOf(addr)
	accepted = []string{host}
	for _, given := range d.opt.InitAddress {
		accepted = append(accepted, hostOf(given))
	}
	urlHost := d.opt.TLSConfig.ServerName
	if _, err := netip.ParseAddr(host); err == nil { // an IP address cannot be asked for
		return urlHost, host, accepted
	}
	return host, urlHost, accepted
}

// connectAccepting asks for config's ServerName, and accepts a certificate for any of names.
//
// crypto/tls can only do so if its own check is switched off. So this makes the same check,
// and then runs the user's, which see the verified chains as they would have.
func connectAccepting(config *tls.Config, names []string, connect connectFunc) (net.Conn, error) {
	var verified atomic.Bool
	checked := config.Clone()
	checked.InsecureSkipVerify = true
	checked.VerifyPeerCertificate = nil
	checked.ClientSessionCache = nil // no other dial may resume a session that was accepted under another name
	checked.VerifyConnection = func(state tls.ConnectionState) error {
		chains, err := verify(config, state.PeerCertificates, names)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		state.VerifiedChains = chains
		err = runUserChecks(config, state)
		verified.Store(err == nil)
		return err
	}
	conn, err := connect(checked)
	// A custom dial function may have replaced VerifyConnection, and so checked nothing.
	if err == nil && !verified.Load() {
		_ = conn.Close()
		return nil, &tls.CertificateVerificationError{Err: errUnverified}
	}
	return conn, err
}

// verify returns the chains by which config trusts a server that has shown certificates.
// crypto/tls has already rejected a server that shows none.
func verify(config *tls.Config, certificates []*x509.Certificate, names []string) ([][]*x509.Certificate, error) {
	leaf := certificates[0]
	options := x509.VerifyOptions{
		Roots:         config.RootCAs,
		Intermediates: x509.NewCertPool(),
		DNSName:       config.ServerName,
	}
	for _, name := range names {
		if leaf.VerifyHostname(name) == nil {
			options.DNSName = name
		}
	}
	for _, intermediate := range certificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if config.Time != nil {
		options.CurrentTime = config.Time()
	}
	return leaf.Verify(options)
}

// runUserChecks runs config's callbacks, in the order of crypto/tls.
func runUserChecks(config *tls.Config, state tls.ConnectionState) error {
	if config.VerifyPeerCertificate != nil {
		var raw [][]byte
		for _, certificate := range state.PeerCertificates {
			raw = append(raw, certificate.Raw)
		}
		if err := config.VerifyPeerCertificate(raw, state.VerifiedChains); err != nil {
			return err
		}
	}
	if config.VerifyConnection != nil {
		return config.VerifyConnection(state)
	}
	return nil
}

// isForAny reports whether a certificate, which may be nil, is valid for one of names.
func isForAny(certificate *x509.Certificate, names []string) bool {
	if certificate == nil {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool { return certificate.VerifyHostname(name) == nil })
}

// named returns a copy of config that asks for name.
func named(config *tls.Config, name string) *tls.Config {
	config = config.Clone()
	config.ServerName = name
	return config
}

// finishHandshake makes a TLS connection show its certificate now, and not at its first
// write. It closes one that fails, and leaves any other kind of connection alone.
func finishHandshake(ctx context.Context, conn net.Conn) (net.Conn, error) {
	secure, isTLS := conn.(interface{ HandshakeContext(context.Context) error })
	if !isTLS {
		return conn, nil
	}
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
