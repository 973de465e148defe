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

	// maxReads is how many reads may be under way on one primary. It is as many requests as the sender
	// can have unanswered. With no bound, an outage would keep so many goroutines runnable that a
	// holder's redial would come too late.
	maxReads = 4096
	// maxRedlockReads takes its place on Redlock, where a read costs a goroutine for each server.
	maxRedlockReads = 1024
)

// statusReaders has a statusReader for each name that a manager watches.
//
// It also finds outages for them. A name that Redis tracks is seldom read, and a server that has
// hung sends no hint. So probe has one such name on each primary read as often as an untracked one.
// If a read fails, spread tells the other names on its primary.
type statusReaders struct {
	// manager is the one whose watches these are. It never changes.
	manager *Manager
	// limit is the most names that may be watched. It is maxWatched, except in a test.
	limit int
	// ctx ends when the manager closes, and so ends every reader and every Watch.
	ctx context.Context
	// cancel ends ctx. It is called under mu, so that no reader starts once close is waiting.
	cancel context.CancelFunc
	// running counts the readers' goroutines.
	running sync.WaitGroup

	// mu guards the fields below, and those of each statusReader and primary that say so.
	mu sync.Mutex
	// byName has the readers, by name without Config.Prefix. Each has at least one watcher.
	byName map[string]*statusReader
	// probing calls probe. It is nil before the first Watch, and once probe has found none.
	probing *time.Timer
	// primaries has each primary that a read was meant for, by route. probe empties it when it finds no Watch.
	primaries map[string]*primary
}

// A primary is what the readers of the names on one server have in common.
type primary struct {
	// route is what the store calls the server. It never changes.
	route string
	// reads has a token for each read that is under way. Its capacity is their limit.
	reads chan struct{}

	// statusReaders.mu guards the fields below.

	// answered is when a status from this primary was last shown, or zero if none has been.
	answered time.Time
	// spreadAt is when spread last told its names of a failure, or zero if it never has.
	spreadAt time.Time
}

// newStatusReaders starts nothing. The first Watch does.
func newStatusReaders(m *Manager) *statusReaders {
	ctx, cancel := context.WithCancel(context.Background())
	return &statusReaders{
		manager:   m,
		limit:     maxWatched,
		ctx:       ctx,
		cancel:    cancel,
		byName:    map[string]*statusReader{},
		primaries: map[string]*primary{},
	}
}

// pollPeriod is how often a name that Redis does not track is read. A change must show within
// Recheck, so a quarter of that is left for the read itself.
func (all *statusReaders) pollPeriod() time.Duration { return all.manager.cfg.Recheck * 3 / 4 }

// join has w shown the status of name, until leave is called. The first comes from a fresh read.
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
	reader.silenced = false // if Redis is silent, w has yet to be told
	reader.hint()
	return func() { all.leave(name, w) }, nil
}

// leave undoes a join, and stops the name's reader if w was its last watcher.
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

// primaryOf returns the primary that serves key now, and makes it if there is none.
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

// probe has one tracked name read on each primary, to find out whether that still answers. It runs
// every pollPeriod, for as long as any name is watched.
func (all *statusReaders) probe() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byName) == 0 || all.ctx.Err() != nil {
		all.probing = nil
		clear(all.primaries)
		return
	}
	all.probing.Reset(all.pollPeriod())
	probed := map[string]bool{} // by route
	for _, reader := range all.byName {
		if reader.answered.IsZero() || !reader.tracked.Load() {
			continue // it will soon be read anyway
		}
		route := all.manager.store.Route(reader.key)
		if !probed[route] {
			probed[route] = true
			reader.hint()
		}
	}
}

// spread tells the names on a primary that the read of one of them has failed. The caller holds mu.
//
// An error reply may concern only that key, so the others are just read again. Silence concerns them
// all, so it is also shown to their watchers at once. To find it out for themselves would take a
// Timeout for each maxReads of them.
func (all *statusReaders) spread(failed reading) {
	on := failed.primary
	leastGap := min(all.pollPeriod(), outagePause)
	if time.Since(on.spreadAt) < leastGap {
		return
	}
	for _, reader := range all.byName {
		if reader.silenced || all.manager.store.Route(reader.key) != on.route {
			continue
		}
		reader.hint()
		hasNewerAnswer := reader.answered.After(failed.began)
		if failed.silent() && !hasNewerAnswer {
			reader.silence(failed.Err)
		}
	}
	// The gap counts from the end of the loop, which may be long. Otherwise each failed read that
	// has waited for mu meanwhile would go over all the names again.
	on.spreadAt = time.Now()
}

// close ends every Watch, and returns when the readers have stopped.
func (all *statusReaders) close() {
	all.mu.Lock()
	all.cancel()
	if all.probing != nil {
		all.probing.Stop()
	}
	all.mu.Unlock()
	all.running.Wait()
}
