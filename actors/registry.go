package actors

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// slowClose is when Close starts to suspect a forgotten Unlock.
const slowClose = 10 * time.Second

// A Registry has the actors of one manager. It starts one when a key is first
// claimed, and each retires by itself when it is idle.
type Registry struct {
	cfg    Config
	store  store.Store
	logger *slog.Logger

	ctx     context.Context // of every call to the store
	cancel  context.CancelFunc
	workers sync.WaitGroup
	timeout atomic.Pointer[sharedTimeout]

	born   time.Time
	serial atomic.Int64
	counts

	closed  atomic.Bool // set under mu
	stopped chan struct{}

	mu      sync.Mutex
	actors  map[string]*lockActor
	nursery nursery
}

// NewRegistry returns a registry that keeps its locks in s, and closes s at Close.
func NewRegistry(s store.Store, cfg Config, logger *slog.Logger) *Registry {
	system() // takes a few milliseconds, once: not in the first Lock
	r := &Registry{
		cfg: cfg, store: s, logger: logger, born: time.Now(),
		stopped: make(chan struct{}), actors: map[string]*lockActor{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Claim joins the queue of a key. It does not wait.
func (r *Registry) Claim(key string, req Request) (*Claim, error) {
	c := newClaim(req)
	for {
		if c.actor = r.actorFor(key); c.actor == nil {
			return nil, errs.ErrClosed
		}
		if c.actor.send(arrived{c}) {
			return c, nil
		}
		r.forget(c.actor) // it has just retired, and may not have said so yet
	}
}

// actorFor returns nil once the registry is closed.
func (r *Registry) actorFor(key string) *lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Closed() {
		return nil
	}
	a := r.actors[key]
	if a == nil {
		a = r.nursery.spawn(r, key)
		r.actors[key] = a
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
		r.stopIfDrained()
	}
}

// Removed ends the hold of a key that is known to be gone from Redis, unless
// its tenure has a higher serial. The hold has ended when Removed returns.
func (r *Registry) Removed(key string, serial int64) {
	done := make(chan struct{}, 1)
	if a := r.find(key); a != nil && a.send(removed{serial, done}) {
		<-done
	}
}

// nextSerial returns a number above all before it. It is the time in Unix
// microseconds, so that an owner also shows since when it has held the lock.
// Only the first reading is the wall clock's, which may jump.
func (r *Registry) nextSerial(now time.Time) int64 {
	micros := r.born.UnixMicro() + now.Sub(r.born).Microseconds()
	for {
		last := r.serial.Load()
		if next := max(last+1, micros); r.serial.CompareAndSwap(last, next) {
			return next
		}
	}
}

type sharedTimeout struct {
	context.Context
	cancel context.CancelFunc // left to the deadline, or to the registry's context
	since  time.Time
}

// callContext returns a context that ends Config.Timeout from now, or up to 1%
// sooner. Calls that start close together share it: one each took a tenth of
// the time of an uncontended lock.
func (r *Registry) callContext(now time.Time) context.Context {
	t := r.timeout.Load()
	if t == nil || now.Sub(t.since) > r.cfg.Timeout/100 {
		t = &sharedTimeout{since: now}
		t.Context, t.cancel = context.WithDeadline(r.ctx, now.Add(r.cfg.Timeout))
		r.timeout.Store(t)
	}
	return t.Context
}

func (r *Registry) snapshot() []*lockActor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.actors))
}

// Closed reports whether Close has been called.
func (r *Registry) Closed() bool { return r.closed.Load() }

// Close dismisses waiters, and waits for holders to release. If ctx ends first,
// it leaves their keys to expire and returns ctx's error.
func (r *Registry) Close(ctx context.Context) error {
	r.mu.Lock()
	if !r.closed.Swap(true) {
		r.stopIfDrained()
	}
	r.mu.Unlock()

	r.broadcast(closing{})
	for slow := time.After(slowClose); ctx.Err() == nil; {
		select {
		case <-r.stopped:
			return nil
		case <-slow:
			if keys := r.inUse(); keys != "" {
				r.logger.Warn("actorlock: Close is waiting for Unlock", "keys", keys)
			}
		case <-ctx.Done():
		}
	}
	keys := r.inUse()
	if keys == "" {
		return nil // only connections are left, and they are closing
	}
	r.broadcast(abandoned{})
	return fmt.Errorf("left %s to expire: %w", keys, ctx.Err())
}

// inUse names a few of the keys that have an actor, or is empty if none has.
func (r *Registry) inUse() string {
	const shown = 3
	r.mu.Lock()
	keys := slices.Sorted(maps.Keys(r.actors))
	r.mu.Unlock()
	switch {
	case len(keys) == 0:
		return ""
	case len(keys) > shown:
		return fmt.Sprintf("%.100q and %d more", keys[:shown], len(keys)-shown)
	}
	return fmt.Sprintf("%.100q", keys)
}

func (r *Registry) broadcast(e event) {
	for _, a := range r.snapshot() {
		a.send(e)
	}
}

// stopIfDrained needs mu. No actor starts after Close, so it fires once.
func (r *Registry) stopIfDrained() {
	if !r.Closed() || len(r.actors) > 0 {
		return
	}
	go func() {
		defer close(r.stopped)
		r.cancel()
		r.workers.Wait()
		r.store.Close()
	}()
}
