package deployment

import (
	"maps"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/store/link"
)

// deafPeriod is half of the time that a broken lock waits for its holder to let go.
const deafPeriod = 250 * time.Millisecond

// A patrol finds the losses of which no message will tell, and makes a notice of each.
// It goes over all held keys while the process cannot hear notices, and otherwise over
// those that it guards from eviction. With nothing to do, it does not run.
//
// Each primary has rounds of its own, so that a silent one holds up no other.
type patrol struct {
	store *Store

	mu        sync.Mutex
	running   bool                      // there is a goroutine in run
	deaf      bool                      // the subscription to notices does not stand
	listings  int                       // how often run has begun to list the held keys
	guarded   map[string]int            // by key: the value of lists when it was last seen to be held
	primaries map[string]*primaryPatrol // by route
}

func newPatrol(s *Store) *patrol {
	return &patrol{store: s, guarded: map[string]int{}, primaries: map[string]*primaryPatrol{}}
}

func (p *patrol) setDeaf(deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = deaf
	if deaf {
		p.start()
	}
}

// guard has a key patrolled, until it is no longer held or its server says that it evicts none.
func (p *patrol) guard(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guarded[key] = p.listings
	p.start()
}

// start needs mu.
func (p *patrol) start() {
	if !p.running {
		p.running = p.store.link.Go(p.run)
	}
}

func (p *patrol) run() {
	for {
		p.mu.Lock()
		p.listings++
		p.mu.Unlock()
		period, needed := p.startRounds(p.store.holders.Held())
		if !needed || !link.Sleep(p.store.link.Context(), period) {
			return
		}
	}
}

// startRounds starts a round on each primary that needs one, unless its last is still going
// on. It returns when to look again, or that the patrol has ended.
func (p *patrol) startRounds(held []string) (period time.Duration, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	byRoute := map[string][]string{}
	for _, key := range held {
		_, guarded := p.guarded[key]
		if guarded {
			p.guarded[key] = p.listings
		}
		if guarded || p.deaf {
			route := p.store.link.Route(key)
			byRoute[route] = append(byRoute[route], key)
		}
	}
	// A key that was guarded while the list was being made is not in it, and stays.
	maps.DeleteFunc(p.guarded, func(_ string, seen int) bool { return seen < p.listings })
	if !p.deaf && len(p.guarded) == 0 {
		p.running = false
		clear(p.primaries)
		return 0, false
	}

	for route, keys := range byRoute {
		if p.primaries[route] == nil {
			p.primaries[route] = &primaryPatrol{patrol: p, route: route}
		}
		if b, deaf := p.primaries[route], p.deaf; !b.busy {
			b.busy = p.store.link.Go(func() { p.endRound(b, keys, b.round(keys, deaf)) })
		}
	}
	period = p.store.link.Recheck / 2
	if p.deaf {
		period = min(period, deafPeriod)
	}
	return period, true
}

func (p *patrol) endRound(b *primaryPatrol, keys []string, serverKeeps bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.busy = false
	if serverKeeps {
		for _, key := range keys {
			delete(p.guarded, key)
		}
	}
}

// guardedAt returns the keys that are guarded on one primary.
func (p *patrol) guardedAt(route string) (keys []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.guarded {
		if p.store.link.Route(key) == route {
			keys = append(keys, key)
		}
	}
	return keys
}
