package actors

import (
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
	cfg   Config
	store store.Store
	clock *clock.Clock // of which every lock.Instant is a reading

	onlyKeepsOrder func(key string) bool // see NewRegistry

	hearsNotices atomic.Bool // by notices
	spareAnswers sync.Pool   // for answers. It is not global, since a channel cannot leave a synctest bubble.
	alarms       alarmClock
	counts
	logbook

	closed  atomic.Bool // set under mu
	stopped chan struct{}

	// Callers that must wait for mu line up for arrivalsMu first. A flood of them would else keep
	// the store's goroutines, which retire actors, from sending any renewal for seconds.
	arrivalsMu sync.Mutex
	mu         sync.Mutex
	actors     map[string]*lockActor
	protos     protoProcessPool
	serial     int64 // the highest of any actor that has retired, which the next of its name must start above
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
	r := &Registry{cfg: cfg, store: s, logbook: logbook{logger: logger}, stopped: make(chan struct{}), actors: map[string]*lockActor{}}
	r.onlyKeepsOrder = onlyKeepsOrder
	r.setClock(clock.New())
	r.alarms = alarmClock{registry: r, ringsAt: lock.Never}
	s.Serve(store.Holders{Held: r.held, InUse: r.keys, Notice: r.notice})
	return r
}

// Claim has c, whose Request is set, join the queue of a key. It does not wait.
func (r *Registry) Claim(key string, c *Claim) error {
	if c.answers, _ = r.spareAnswers.Get().(chan error); c.answers == nil {
		c.answers = make(chan error, 1)
	}
	for c.Shell = c; ; {
		if c.actor = r.actorFor(key); c.actor == nil {
			return errs.ErrClosed
		}
		if c.actor.send(lock.Arrived{Claim: &c.Claim}) {
			return nil
		}
		r.forget(c.actor) // it has just retired, and may not have said so yet
	}
}

// actorFor returns nil once the registry is closed.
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
		r.actors[key], a.proto = a, r.protos.take(a)
		a.lock, a.proto.lock = &a.proto.lock, lock.New(&r.cfg, r.serial)
	}
	return a
}

func (r *Registry) find(key string) *lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.actors[key]
}

func (r *Registry) forget(a *lockActor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.actors[a.key] == a {
		delete(r.actors, a.key)
		r.serial = max(r.serial, a.lock.Serial())
		r.protos.give(a.proto)
		r.stopIfDrained()
	}
}

// Removed ends the holds of a key that is known to be gone from Redis, unless
// they began under a higher serial. They have ended when Removed returns.
func (r *Registry) Removed(key string, serial int64) {
	done := make(chan struct{})
	if a := r.find(key); a != nil && a.send(awaited{lock.Removed{Serial: serial}, done}) {
		<-done
	}
}

// CollectReports has the Reporter of each claim that waits or holds say so, one at a time.
func (r *Registry) CollectReports() {
	for _, a := range r.snapshot() {
		if done := make(chan struct{}); a.send(awaited{reportRequest{}, done}) {
			<-done
		}
	}
}

// setClock must come before the first claim.
func (r *Registry) setClock(c *clock.Clock) {
	r.clock = c
	r.cfg.Epoch = c.Epoch()
}

func (r *Registry) now() lock.Instant               { return lock.Instant(r.clock.Now()) }
func (r *Registry) timeOf(t lock.Instant) time.Time { return r.clock.TimeOf(time.Duration(t)) }

func (r *Registry) hearNotices() {
	if !r.hearsNotices.Swap(true) {
		r.store.SubscribeToNotices()
	}
}

// notice takes "" for all keys.
func (r *Registry) notice(key string) {
	if key == "" {
		go r.broadcast(lock.Noticed{}) // not on the socket's reader, which every name shares
	} else if a := r.find(key); a != nil {
		a.send(lock.Noticed{})
	}
}

// held returns the keys that have a holder.
func (r *Registry) held() (keys []string) {
	for _, a := range r.snapshot() {
		if a.oldest.Load() != nil {
			keys = append(keys, a.key)
		}
	}
	return keys
}

// keys returns the keys that have an actor.
func (r *Registry) keys() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.actors))
}

func (r *Registry) snapshot() []*lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.actors))
}

func (r *Registry) broadcast(e lock.Event) {
	for _, a := range r.snapshot() {
		a.send(e)
	}
}
