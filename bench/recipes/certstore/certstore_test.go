package certstore

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

var (
	_ certmagic.Locker    = (*manager.Locker)(nil)
	_ certmagic.TryLocker = storage{}
)

const (
	domain   = "shop.example"
	lockName = "issue_cert_" + domain // certmagic's choice
	patience = 20 * time.Second
)

// An authority is a certmagic.Issuer that answers each order when the test says so.
type authority struct {
	orders chan chan error // has the way to answer each order
	count  atomic.Int32    // of the orders so far
}

func (a *authority) IssuerKey() string { return "test" }

func (a *authority) Issue(ctx context.Context, _ *x509.CertificateRequest) (*certmagic.IssuedCertificate, error) {
	a.count.Add(1)
	answer := make(chan error, 1)
	a.orders <- answer
	select {
	case err := <-answer:
		return &certmagic.IssuedCertificate{Certificate: []byte("a certificate")}, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A site is what the processes of a fleet share.
type site struct {
	t         *testing.T
	redis     *redistest.Server
	folder    string
	authority *authority
}

func newSite(t *testing.T) site {
	t.Parallel()
	return site{t, redistest.NewServer(t), t.TempDir(), &authority{orders: make(chan chan error, 8)}}
}

type process struct {
	manager *manager.Manager
	config  *certmagic.Config
}

func (s site) startProcess() process {
	m, err := manager.Open(s.redis.URL(), manager.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	var config *certmagic.Config
	cache := certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return config, nil },
		Logger:           zap.NewNop(),
	})
	config = certmagic.New(cache, certmagic.Config{
		Storage: WithLocks(&certmagic.FileStorage{Path: s.folder}, m),
		Issuers: []certmagic.Issuer{s.authority},
		Logger:  zap.NewNop(),
	})
	s.t.Cleanup(func() {
		cache.Stop()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		assert.NoError(s.t, m.Close(ctx))
	})
	return process{m, config}
}

func (s site) obtain(p process) <-chan error {
	result := make(chan error, 1)
	go func() { result <- p.config.ObtainCertSync(s.t.Context(), domain) }()
	return result
}

func (s site) awaitWaiter(p process) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return p.manager.Stats().Waiters == 1 }, patience, time.Millisecond)
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

func TestAFleetOrdersOneCertificate(t *testing.T) {
	s := newSite(t)
	a, b := s.startProcess(), s.startProcess()
	first := s.obtain(a)
	order := receive(t, s.authority.orders)
	second, third := s.obtain(a), s.obtain(b)
	s.awaitWaiter(a)
	s.awaitWaiter(b)

	order <- nil
	for _, result := range []<-chan error{first, second, third} {
		require.NoError(t, receive(t, result))
	}
	require.EqualValues(t, 1, s.authority.count.Load())
}

// An adapter that kept one hold for each name, and let the next caller overwrite it, would do this:
//  1. The first goroutine loses its lock.
//  2. The second locks through the same adapter, and orders.
//  3. The first unlocks, which frees the second's lock.
//  4. Another process orders beside the second.
func TestALateUnlockLetsNobodyInBesideTheNextHolder(t *testing.T) {
	s := newSite(t)
	a, b := s.startProcess(), s.startProcess()
	first := s.obtain(a)
	staleOrder := receive(t, s.authority.orders)
	second := s.obtain(a)
	s.awaitWaiter(a)

	removed, err := b.manager.ForceUnlock(t.Context(), lockName)
	require.NoError(t, err)
	require.True(t, removed)
	require.Never(t, func() bool { return s.authority.count.Load() > 1 }, 200*time.Millisecond, time.Millisecond,
		"the second goroutine must wait for the first one's Unlock")

	errDown := errors.New("the authority is down")
	staleOrder <- errDown
	require.ErrorIs(t, receive(t, first), errDown)
	order := receive(t, s.authority.orders)
	_, err = b.manager.TryLock(t.Context(), lockName)
	require.ErrorIs(t, err, manager.ErrNotAcquired)

	third := s.obtain(b)
	s.awaitWaiter(b)
	order <- nil
	require.NoError(t, receive(t, second))
	require.NoError(t, receive(t, third))
	require.EqualValues(t, 2, s.authority.count.Load())
}

// certmagic's interface cannot tell it of a loss, and the page says what follows.
func TestAfterALossAnotherProcessOrdersToo(t *testing.T) {
	s := newSite(t)
	a, b := s.startProcess(), s.startProcess()
	first := s.obtain(a)
	staleOrder := receive(t, s.authority.orders)
	_, err := b.manager.ForceUnlock(t.Context(), lockName)
	require.NoError(t, err)

	second := s.obtain(b)
	order := receive(t, s.authority.orders)
	staleOrder <- nil
	require.NoError(t, receive(t, first))
	order <- nil
	require.NoError(t, receive(t, second), "and the late Unlock cost it nothing")
	require.Zero(t, b.manager.Stats().Lost)
	require.EqualValues(t, 1, a.manager.Stats().Lost)
}
