package redistest

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// An Authority issues certificates through an intermediate, as public ones do.
type Authority struct {
	Roots        *x509.CertPool
	intermediate tls.Certificate
}

// NewAuthority returns an authority that nobody trusts but through its Roots.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	signer := func(name string) *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	}
	root := sign(t, signer("root"), nil)
	a := &Authority{Roots: x509.NewCertPool(), intermediate: sign(t, signer("intermediate"), &root)}
	a.Roots.AddCert(root.Leaf)
	return a
}

// Issue returns a certificate for host names and IP addresses, which is good for a day.
func (a *Authority) Issue(t testing.TB, hosts ...string) tls.Certificate {
	t.Helper()
	template := new(x509.Certificate)
	for _, name := range hosts {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	issued := sign(t, template, &a.intermediate)
	issued.Certificate = append(issued.Certificate, a.intermediate.Leaf.Raw)
	return issued
}

// sign makes a key and its certificate. With no parent, that signs itself.
func sign(t testing.TB, template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	parent = cmp.Or(parent, &tls.Certificate{Leaf: template, PrivateKey: key})
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// A Router ends TLS on one port, and picks a server by the name that the client asks
// for (SNI), as an ingress does. It is safe for concurrent use.
type Router struct {
	listener net.Listener
	routes   map[string]string

	mu    sync.Mutex
	asked []string
}

// NewRouter starts a router that lasts as long as the test. routes has a host:port for each name;
// that of "" is for all other names. It shows the first of certificates that is for the name, or else the first.
func NewRouter(t testing.TB, routes map[string]string, certificates ...tls.Certificate) *Router {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	r := &Router{listener: listener, routes: routes}
	config := &tls.Config{Certificates: certificates, GetConfigForClient: r.note}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(ctx, tls.Server(client, config)) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	})
	return r
}

// Addr returns the router's host:port.
func (r *Router) Addr() string { return r.listener.Addr().String() }

// Port returns the router's port.
func (r *Router) Port() string {
	_, port, _ := net.SplitHostPort(r.Addr())
	return port
}

// Asked returns the name that each handshake so far has asked for, or "" for none.
func (r *Router) Asked() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.asked)
}

func (r *Router) note(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = append(r.asked, hello.ServerName)
	return nil, nil
}

func (r *Router) serve(ctx context.Context, client *tls.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	if client.Handshake() != nil {
		return
	}
	target := cmp.Or(r.routes[client.ConnectionState().ServerName], r.routes[""])
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(client, server)
		cancel()
	})
	_, _ = io.Copy(server, client)
	cancel()
	replies.Wait()
}
