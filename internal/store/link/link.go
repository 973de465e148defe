// Package link keeps the connections to one standalone server, Sentinel group or
// Cluster, and runs scripts on them.
//
// It finds its way back after a fault, at a pace that a sick server can bear, and
// tells passing faults from lasting ones. It knows nothing of locks.
package link

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// Config is what every link needs.
type Config struct {
	Timeout   time.Duration // of work that the link does on its own
	KeepAlive time.Duration // for Open: how often an idle connection is tested
	Replicas  int           // for which RunConfirmed waits
	Logger    *slog.Logger

	// ClientOption has the last word on what Open passes to rueidis.
	ClientOption func(*rueidis.ClientOption)
	// Vet may refuse a new session.
	Vet func(context.Context, rueidis.Client) error
}

// Traits are what a link has learnt of its servers.
type Traits struct {
	Cluster bool
	Sharded bool // pub/sub
	Peer    store.Peer
}

// A Link is safe for concurrent use. Its errors match errs.ErrInvalid or are a
// *errs.Fault.
type Link struct {
	cfg    Config
	source source

	session atomic.Pointer[session] // nil until it is made, and once it has ended
	opening job

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	crew   crew
}

// Open returns a link to the servers that opt names. It connects on first use.
func Open(opt rueidis.ClientOption, cfg Config) *Link {
	l := newLink(cfg)
	l.source = newOwnSource(l, opt)
	return l
}

// New returns a link that uses client, and leaves it open.
func New(client rueidis.Client, cfg Config) *Link {
	l := newLink(cfg)
	l.source = lentSource{client}
	return l
}

func newLink(cfg Config) *Link {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	l := &Link{cfg: cfg, opening: job{pause: dialPause}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Connect connects if the link has not yet. A Fault from it is Unsent.
func (l *Link) Connect(ctx context.Context) (Traits, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return Traits{}, err
	}
	return s.Traits, nil
}

// Close returns when the link's goroutines have ended.
func (l *Link) Close() {
	l.cancel()
	l.crew.dismiss()
}
