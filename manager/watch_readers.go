package manager

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// maxWatched is how many names one manager may watch. Each takes an entry in Redis's tracking
	// table, which by default has a million for all clients, and drops some when it is full.
	maxWatched = 125_000

	// maxReads bounds the reads under way on one primary. It is as many as the sender has in the air.
	// With no bound, an outage would keep so many goroutines runnable that a holder's redial came too late.
	maxReads = 4096
	// maxRedlockReads is fewer, since there a read costs a goroutine for each server.
	maxRedlockReads = 1024
)

// lookouts has a lookout for each name that is watched.
//
// It also finds outages for them. A tracked name is seldom read, and a server that has hung
// sends no hint. So one such name on each primary is read as often as an untracked one, and a
// read that fails speaks for the other names on its primary.
type statusReaders struct {
	manager *Manager           // whose watches these are
	limit   int                // maxWatched, but in a test
	ctx     context.Context    // ends at Close
	cancel  context.CancelFunc // ends ctx
	running sync.WaitGroup     // counts the lookouts' goroutines

	mu        sync.Mutex               // guards the rest, and each lookout's watchers
	byName    map[string]*statusReader // each has a watcher at least
	probing   *time.Timer              // runs probe; nil if that last found nothing watched
	primaries map[string]*primary      // by route
}

// A primary is what the lookouts of one route have in common.
type primary struct {
	route string        // from the store
	reads chan struct{} // has a token for each read under way

	// The mutex of lookouts guards these.
	answered time.Time // when a status from there was last shown
	spreadAt time.Time // when a failure was last spread
}

func newStatusReaders(m *Manager) *statusReaders {
	all := &statusReaders{manager: m, limit: maxWatched, byName: map[string]*statusReader{}, primaries: map[string]*primary{}}
	all.ctx, all.cancel = context.WithCancel(context.Background())
	return all
}

// pollPeriod leaves a quarter of Recheck for the read.
func (all *statusReaders) pollPeriod() time.Duration { return all.manager.cfg.Recheck * 3 / 4 }

// join has w shown each sighting of name, from a fresh one on.
func (all *statusReaders) join(name string, w watcher) (leave func(), _ error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ctx.Err() != nil {
		return nil, ErrClosed
	}
	reader := all.byName[name]
	if reader == nil {
		if len(all.byName) >= all.limit {
			return nil, fmt.Errorf("%w: this manager watches %d names already, which is the limit", ErrQueueFull, all.limit)
		}
		reader = startStatusReader(all, all.manager.cfg.Prefix+name)
		all.byName[name] = reader
	}
	if all.probing == nil {
		all.probing = time.AfterFunc(all.pollPeriod(), all.probe)
	}
	reader.watchers[w] = true
	reader.silenced = false // w has yet to be told
	reader.hint()
	return func() { all.leave(name, w) }, nil
}

func (all *statusReaders) leave(name string, w watcher) {
	all.mu.Lock()
	defer all.mu.Unlock()
	reader := all.byName[name]
	delete(reader.watchers, w)
	if len(reader.watchers) == 0 {
		delete(all.byName, name)
		reader.stop()
	}
}

func (all *statusReaders) primaryOf(key string) *primary {
	route := all.manager.store.Route(key)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.primaries[route] == nil {
		reads := maxReads
		if all.manager.redlock {
			reads = maxRedlockReads
		}
		all.primaries[route] = &primary{route: route, reads: make(chan struct{}, reads)}
	}
	return all.primaries[route]
}

// probe has one name read on each primary, of those that would otherwise rest.
func (all *statusReaders) probe() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byName) == 0 || all.ctx.Err() != nil {
		all.probing = nil
		clear(all.primaries)
		return
	}
	all.probing.Reset(all.pollPeriod())
	probed := map[string]bool{}
	for _, reader := range all.byName {
		if reader.answered.IsZero() || !reader.tracked.Load() {
			continue
		}
		if route := all.manager.store.Route(reader.key); !probed[route] {
			probed[route] = true
			reader.hint()
		}
	}
}

// spread tells the names on a primary that the read of one has failed. The caller holds mu.
//
// A refusal may concern only that key, so the others are read too. Silence concerns them all, and
// is shown at once: to find it out for themselves would take a Timeout for each maxReads of them.
func (all *statusReaders) spread(failed reading) {
	on := failed.primary
	if time.Since(on.spreadAt) < min(all.pollPeriod(), outagePause) {
		return
	}
	for _, reader := range all.byName {
		if reader.silenced || all.manager.store.Route(reader.key) != on.route {
			continue
		}
		reader.hint()
		if failed.silent() && !reader.answered.After(failed.began) { // or else it knows better
			reader.silence(failed.Err)
		}
	}
	on.spreadAt = time.Now() // not sooner, or the failures that wait for mu would each spread again
}

// close ends every Watch, and returns when the lookouts have stopped.
func (all *statusReaders) close() {
	all.mu.Lock()
	all.cancel()
	if all.probing != nil {
		all.probing.Stop()
	}
	all.mu.Unlock()
	all.running.Wait()
}
