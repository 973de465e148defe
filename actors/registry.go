package actors

import (
	"cmp"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/clock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A Registry has the actors of one manager. It starts one when a key is first
// claimed, and each retires by itself when it is idle.
type Registry struct {
	cfg   Config       // shared by all its locks, and never changed after the first claim
	store store.Store  // where its locks are kept
	clock *clock.Clock // of which every lock.Instant is a reading

	onlyKeepsOrder func(key string) bool // see NewRegistry

	// hearsNotices is set, for good, by the actor that has the store subscribe to notices.
	hearsNotices atomic.Bool
	// spareAnswers has empty channels for Claim.answers. It is not global, since a channel cannot
	// leave a synctest bubble.
	spareAnswers sync.Pool
	alarms       alarmClock
	counts
	logbook

	closed  atomic.Bool   // says that Close has been called. It is set under mu.
	stopped chan struct{} // is closed once the last actor has retired after Close, and the store has closed

	// arrivalsMu is taken first by new claims that must wait for mu, so that only one of them
	// at a time contends for it. The store's goroutines need mu to retire actors, and a flood of
	// claims would otherwise keep them from sending any renewal for seconds.
	arrivalsMu sync.Mutex

	mu     sync.Mutex            // guards the rest
	actors map[string]*lockActor // by key. One that has just retired stays until forget.
	protos protoProcessPool      // the protoactor processes that serve no name now
	// serial is the highest that any retired actor has used. A new actor starts above it, and so
	// above any earlier actor of its name.
	serial int64
}

// NewRegistry returns a registry that keeps its locks in s, and closes s at
// Close. Actors log as they go, so logger must not block.
//
// onlyKeepsOrder reports whether a key guards no caller's work. Such a key may run out or be
// removed without being counted or logged as a loss.
func NewRegistry(s store.Store, cfg Config, logger *slog.Logger, onlyKeepsOrder func(key string) bool) *Registry {
	system() // takes a few milliseconds, once: not in the first Lock
	cfg.LeastHeirRecheck = 500 * time.Millisecond
	cfg.Jitter = func(d time.Duration) time.Duration { return d - rand.N(d/2+1) }
	cfg.Blank = func() *lock.Call { return spareCalls.Get().(*lock.Call) }
	cfg.MayAskEarly = new(earlyAskLimiter).take
	r := &Registry{
		cfg:            cfg,
		store:          s,
		onlyKeepsOrder: onlyKeepsOrder,
		logbook:        logbook{logger: logger},
		stopped:        make(chan struct{}),
		actors:         map[string]*lockActor{},
	}
	r.setClock(clock.New())
	r.alarms = alarmClock{registry: r, ringsAt: lock.Never}
	s.Serve(store.Holders{Held: r.held, InUse: r.keys, Notice: r.notice})
	return r
}

// Claim has c, whose Request is set, join the queue of a key. It does not wait: the outcome
// comes from c.Answer. It fails only if the registry is closed.
func (r *Registry) Claim(key string, c *Claim) error {
	c.answers, _ = r.spareAnswers.Get().(chan error)
	if c.answers == nil {
		c.answers = make(chan error, 1)
	}
	c.Shell = c
	for {
		c.actor = r.actorFor(key)
		if c.actor == nil {
			return errs.ErrClosed
		}
		sent := c.actor.send(lock.Arrived{Claim: &c.Claim})
		if sent {
			return nil
		}
		r.forget(c.actor) // it has just retired, and may not have said so yet
	}
}

// actorFor returns the actor of a key, which it starts if there is none. It returns nil once the
// registry is closed.
func (r *Registry) actorFor(key string) *lockActor {
	if !r.mu.TryLock() {
		r.arrivalsMu.Lock()
		r.mu.Lock()
		r.arrivalsMu.Unlock()
	}
	defer r.mu.Unlock()
	if r.Closed() {
		return nil
	}
	a := r.actors[key]
	if a == nil {
		a = &lockActor{registry: r, key: key, tickBy: lock.Never, alarmIndex: unset}
		a.proto = r.protos.take(a)
		a.proto.lock = lock.New(&r.cfg, r.serial)
		a.lock = &a.proto.lock
		r.actors[key] = a
	}
	return a
}

// find returns the actor of a key, or nil if it has none.
func (r *Registry) find(key string) *lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.actors[key]
}

// forget removes an actor that has retired. The actor calls it, and so does a claim that finds
// the actor retired. Only the first call does anything.
func (r *Registry) forget(a *lockActor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.actors[a.key] != a {
		return
	}
	delete(r.actors, a.key)
	r.serial = max(r.serial, a.lock.Serial())
	r.protos.put(a.proto)
	r.stopIfDrained()
}

// Removed ends the holds of a key that is known to be gone from Redis, unless
// they began under a higher serial. They have ended when Removed returns.
func (r *Registry) Removed(key string, serial int64) {
	if a := r.find(key); a != nil {
		a.sendAndWait(lock.Removed{Serial: serial})
	}
}

// CollectReports calls the Reporter of each claim that waits or holds, one at a time, and
// returns after the last.
func (r *Registry) CollectReports() {
	for _, a := range r.snapshot() {
		a.sendAndWait(reportRequest{})
	}
}

// setClock sets the clock that the locks go by. It must come before the first claim.
func (r *Registry) setClock(c *clock.Clock) {
	r.clock = c
	r.cfg.Epoch = c.Epoch()
}

func (r *Registry) now() lock.Instant               { return lock.Instant(r.clock.Now()) }
func (r *Registry) timeOf(t lock.Instant) time.Time { return r.clock.TimeOf(time.Duration(t)) }

// notice has the holder of a key ask Redis whether it still holds. The key "" stands for all.
func (r *Registry) notice(key string) {
	if key == "" {
		go r.broadcast(lock.Noticed{}) // not on the socket's reader, which every name shares
	} else if a := r.find(key); a != nil {
		a.send(lock.Noticed{})
	}
}

// held returns the keys that have a holder, oldest first.
func (r *Registry) held() []string {
	type heldKey struct {
		key   string
		since lock.Instant
	}
	var all []heldKey
	for _, a := range r.snapshot() {
		if c := a.oldest.Load(); c != nil {
			all = append(all, heldKey{key: a.key, since: c.Since})
		}
	}
	slices.SortFunc(all, func(a, b heldKey) int { return cmp.Compare(a.since, b.since) })
	keys := make([]string, len(all))
	for i, held := range all {
		keys[i] = held.key
	}
	return keys
}

// keys returns the keys that have an actor.
func (r *Registry) keys() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.actors))
}

// snapshot returns the actors, so that they can be sent to without mu. Any may retire meanwhile.
func (r *Registry) snapshot() []*lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.actors))
}

// broadcast sends an event to every actor.
func (r *Registry) broadcast(e lock.Event) {
	for _, a := range r.snapshot() {
		a.send(e)
	}
}
