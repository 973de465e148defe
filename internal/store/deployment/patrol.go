package deployment

import (
	"maps"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/store/link"
)

// deafPeriod is how often a process that cannot hear notices tries to start a round. It is half
// of the time that a broken lock waits for its holder to let go.
const deafPeriod = 250 * time.Millisecond

// A patrol finds the lost locks of which no message will tell, and gives the holder of each a notice
// (see Words in docs/how-it-works.md). It goes over all held keys while the process cannot hear
// notices, and otherwise over those that it guards from eviction. With nothing to do, it does not run.
//
// Each primary has rounds of its own, so that a silent one holds up no other: see round.go.
type patrol struct {
	// store is the store whose held keys are patrolled. It never changes.
	store *Store

	// mu guards the rest.
	mu sync.Mutex
	// running says that a goroutine is in run, and will list the held keys again. There is at most one.
	running bool
	// deaf says that the subscription to notices has failed or has broken, and is not active again yet.
	deaf bool
	// listings is how often run has begun to list the held keys. It never falls.
	listings int
	// guarded has the keys to guard from eviction. Each has the value that listings had when the key
	// was last known to be held. A key is dropped when a listing that began later does not have it.
	guarded map[string]int
	// primaries has the work on each primary, by route. It is emptied when the patrol stops running.
	primaries map[string]*primaryPatrol
}

func newPatrol(s *Store) *patrol {
	return &patrol{store: s, guarded: map[string]int{}, primaries: map[string]*primaryPatrol{}}
}

// setDeaf notes whether the process has stopped hearing notices.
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

// start starts the patrol's goroutine, unless that is running or the link is closed. The caller holds mu.
func (p *patrol) start() {
	if !p.running {
		p.running = p.store.link.Go(p.run)
	}
}

// run lists the held keys and starts rounds, until there is nothing to patrol or the link is closed.
func (p *patrol) run() {
	for {
		p.mu.Lock()
		p.listings++
		p.mu.Unlock()
		held := p.store.holders.Held()

		period, needed := p.startRounds(held)
		if !needed {
			return
		}
		slept := link.Sleep(p.store.link.Context(), period)
		if !slept {
			return
		}
	}
}

// startRounds starts a round on each primary that needs one. It returns how soon to list the held
// keys again, or false if the patrol has stopped running.
func (p *patrol) startRounds(held []string) (period time.Duration, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	byRoute := p.takeListing(held)
	if !p.deaf && len(p.guarded) == 0 {
		p.running = false
		clear(p.primaries)
		return 0, false
	}

	for route, keys := range byRoute {
		p.startRound(route, keys)
	}
	period = p.store.link.Recheck / 2
	if p.deaf {
		period = min(period, deafPeriod)
	}
	return period, true
}

// takeListing returns those of the held keys that are to be patrolled, by route. It stops guarding
// the keys that are no longer held. The caller holds mu.
func (p *patrol) takeListing(held []string) (byRoute map[string][]string) {
	byRoute = map[string][]string{}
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
	// A key that was guarded while the list was being made may be missing from it. It has the
	// current value of listings all the same, and stays.
	maps.DeleteFunc(p.guarded, func(_ string, seen int) bool { return seen < p.listings })
	return byRoute
}

// startRound starts a round on one primary, unless its last is still going on. The caller holds mu.
func (p *patrol) startRound(route string, keys []string) {
	primary := p.primaries[route]
	if primary == nil {
		primary = &primaryPatrol{patrol: p, route: route}
		p.primaries[route] = primary
	}
	if primary.busy {
		return
	}
	deaf := p.deaf // the round runs without mu
	primary.busy = p.store.link.Go(func() {
		primary.round(keys, deaf)
		p.endRound(primary, keys)
	})
}

// endRound lets the primary's next round start. If its server evicts nothing, keys need no more guarding.
func (p *patrol) endRound(primary *primaryPatrol, keys []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if primary.neverEvicts() {
		for _, key := range keys {
			delete(p.guarded, key)
		}
	}
	primary.busy = false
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
