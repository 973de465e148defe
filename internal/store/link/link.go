package link

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// Config has the settings of a link. The link's users read them too, and nobody changes them after Open or New.
type Config struct {
	// Process is the id of the manager.
	Process string
	// Timeout is how long a call may take.
	Timeout time.Duration
	// KeepAlive is how often an idle connection is tested. Only Open uses it.
	KeepAlive time.Duration
	// Replicas is how many replicas must confirm a write. With 0, none is waited for.
	Replicas int
	// Lease is for how long a lock that a server has forgotten may still have a holder.
	Lease time.Duration
	// Recheck is for the link's users: a holder hears of an eviction within half of it.
	Recheck time.Duration
	// Redlock says that the link is to one of Redlock's servers.
	Redlock bool
	// Logger gets the link's log. Nil stands for slog.Default.
	Logger *slog.Logger
	// FenceExpiry is how long an unused fencing counter is kept, or 0 for ever.
	FenceExpiry time.Duration
	// ClientOption, if it is set, has the last word on what Open passes to rueidis.
	ClientOption func(*rueidis.ClientOption)
}

// Traits are what a link has learned of its servers as a whole. They are fixed for a session.
type Traits struct {
	// Cluster says that the servers are the nodes of a Cluster, so keys are routed by slot.
	Cluster bool
	// Sharded says that the Cluster has sharded pub/sub. It is false outside a Cluster.
	Sharded bool
}

// A Link is the way to one deployment of Redis. It is safe for concurrent use. Its errors match
// errs.ErrInvalid or are a *errs.Fault.
type Link struct {
	// These are fixed before the first use.

	// Config has the settings. Its Logger is never nil.
	Config
	// source makes the connections. It is never nil.
	source source
	// sentinels follows a Sentinel group. It is nil unless the link was opened with a master set.
	sentinels *sentinels
	// holders tells which keys are in use, and takes notices for them. It is zero until Serve.
	holders store.Holders
	// dialPolicy spaces the attempts to open a session. Each node begins with a fresh copy of it.
	dialPolicy *dialPolicy

	// These guard themselves.

	// session is the latest that has opened, and may have ended since. It is nil until the first
	// has opened. Only open stores it.
	session atomic.Pointer[session]
	// opening runs open, for all who need a session.
	opening pacer
	// records maps an address, as Route gives it, to its *primaryRecord. An entry is removed only
	// when its node leaves a Cluster.
	records sync.Map
	// redialing runs redial.
	redialing backgroundJob
	// checking runs checkHolds.
	checking backgroundJob
	// crossSlot is set for good once a peer has answered CROSSSLOT. From then on a call has the
	// keys of one slot, whatever the peer says that it is.
	crossSlot atomic.Bool
	// onlyRESP2 is set for good once a peer has rejected RESP3, or is known to get it wrong.
	onlyRESP2 atomic.Bool
	// warnedOfEviction is set for good once the log has been told that a peer may evict locks.
	warnedOfEviction atomic.Bool
	// warnedAddr is the address whose lasting dial error has been logged. It is nil if there is
	// none, and again once a dial of that address has succeeded or the address has been forgotten.
	warnedAddr atomic.Pointer[string]

	// ctx ends at Close, and takes every session with it.
	ctx context.Context
	// cancel ends ctx. It is called with mu held.
	cancel context.CancelFunc
	// mu orders Go and Close, so that Go adds nothing to running once Close waits for it.
	mu sync.Mutex
	// running counts the link's goroutines.
	running sync.WaitGroup
}

// Open returns a link to the servers that opt names. It connects on first use.
func Open(opt rueidis.ClientOption, cfg Config) *Link {
	l := newLink(cfg)
	l.source = newOwnSource(l, opt)
	return l
}

// New returns a link that takes its connections from client, and leaves it open.
func New(client rueidis.Client, cfg Config) *Link {
	l := newLink(cfg)
	l.source = lentSource{client: client}
	return l
}

// newLink returns a link that lacks only its source.
func newLink(cfg Config) *Link {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	l := &Link{Config: cfg}
	l.dialPolicy = &dialPolicy{timeout: cfg.Timeout, maxTolerance: cfg.Lease / 3}
	l.opening = pacer{link: l, work: l.open, needless: l.connected, pause: dialPause, dialPolicy: l.dialPolicy}
	l.redialing = backgroundJob{link: l, work: l.redial}
	l.checking = backgroundJob{link: l, work: l.checkHolds}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Serve has the link tell holders when a primary may have forgotten their keys. Call it before the first use.
func (l *Link) Serve(holders store.Holders) { l.holders = holders }

// Connect connects if the link has not yet. A Fault from it is Unsent.
func (l *Link) Connect(ctx context.Context) (Traits, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return Traits{}, err
	}
	return s.Traits, nil
}

// Context returns a context that ends at Close.
func (l *Link) Context() context.Context { return l.ctx }

// Go runs f on a goroutine that Close waits for. Once Close has been called, it reports false and runs nothing.
func (l *Link) Go(f func()) (started bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.running.Go(f)
	return true
}

// Close closes the connections, and returns when the link's goroutines have ended.
func (l *Link) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.running.Wait()
}
