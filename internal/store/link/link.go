// Package link keeps the connections to one standalone server, Sentinel group or
// Cluster, and runs scripts on them. It asks the servers what they are, and leaves
// it to package trust whom to believe, where to send and when to hold back.
//
// A [Link] has a session, which has a [Node] for each server, which has [Conn]s.
// rueidis speaks the protocol on a Conn, and does nothing else. Left to redial and
// to route, it would send a call to a peer that nobody has asked what it is, and
// could not say which peer had replied.
//
// policy.go says when a node is dialled, race.go how, and quiet.go when a silent connection is given up.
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

// Config has the settings of a link, which its users read too.
type Config struct {
	Process   string        // the id of the manager
	Timeout   time.Duration // of a call
	KeepAlive time.Duration // for Open: how often an idle connection is tested
	Replicas  int           // that must confirm a write
	Lease     time.Duration // for which a lock that a server has forgotten may still have a holder
	Recheck   time.Duration // a holder hears of an eviction within half of this
	Redlock   bool          // the link is to one of Redlock's servers
	Logger    *slog.Logger

	// FenceExpiry is how long an unused fencing counter is kept, or 0 for ever.
	FenceExpiry time.Duration

	// ClientOption has the last word on what Open passes to rueidis.
	ClientOption func(*rueidis.ClientOption)
}

// Traits are what a link has learnt of its servers as a whole.
type Traits struct {
	Cluster bool
	Sharded bool // pub/sub
}

// A Link is safe for concurrent use. Its errors match errs.ErrInvalid or are a
// *errs.Fault.
type Link struct {
	Config
	source    source
	sentinels *sentinels    // nil unless the URL names them
	holders   store.Holders // zero until Serve

	session    atomic.Pointer[session] // the latest, which may have ended
	opening    pacer
	dialPolicy *dialPolicy // of opening

	records   sync.Map // *memory, by route
	redialing backgroundJob
	checking  backgroundJob // has every hold checked

	crossSlot atomic.Bool // a peer has answered CROSSSLOT, whatever it says that it is
	onlyRESP2 atomic.Bool // a peer has refused RESP3, or gets it wrong
	evicting  atomic.Bool // a peer has said that it evicts, and the log has been told

	warnedAddr atomic.Pointer[string] // the address whose lasting refusal the log has been told of, until it relents

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	mu      sync.Mutex // so that nothing is added to running once Close waits for it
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
	l.source = lentSource{client}
	return l
}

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

// Serve has holders told when a primary may have forgotten their keys. Call it before the first use.
func (l *Link) Serve(holders store.Holders) { l.holders = holders }

// Connect connects if the link has not yet. A Fault from it is Unsent.
func (l *Link) Connect(ctx context.Context) (Traits, error) {
	s, err := l.connect(ctx)
	if err != nil {
		return Traits{}, err
	}
	return s.Traits, nil
}

// Context ends at Close.
func (l *Link) Context() context.Context { return l.ctx }

// Go runs f on a goroutine that Close waits for, and reports false if it is too late for that.
func (l *Link) Go(f func()) (started bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if started = l.ctx.Err() == nil; started {
		l.running.Go(f)
	}
	return started
}

// Close returns when the link's goroutines have ended.
func (l *Link) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.running.Wait()
}
