package manager

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// outagePause spaces the looks at a lock while Redis is away.
const outagePause = 500 * time.Millisecond

// lookouts has a lookout for each name that is watched.
type lookouts struct {
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	byName map[string]*lookout
}

// A lookout reads one lock for all its watchers: at each hint, when the lock is
// due to expire, and within every Recheck.
type lookout struct {
	manager  *Manager
	name     string
	hints    chan struct{}
	stop     context.CancelFunc
	watchers map[watcher]bool // the mutex of lookouts guards it
}

func newLookouts() *lookouts {
	all := &lookouts{byName: map[string]*lookout{}}
	all.ctx, all.cancel = context.WithCancel(context.Background())
	return all
}

// join has w shown each sighting of name, from a fresh one on.
func (all *lookouts) join(m *Manager, name string, w watcher) (leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.byName[name]
	if l == nil {
		ctx, stop := context.WithCancel(all.ctx)
		l = &lookout{manager: m, name: name, hints: make(chan struct{}, 1), stop: stop, watchers: map[watcher]bool{}}
		all.byName[name] = l
		if ctx.Err() == nil {
			all.running.Go(func() { l.run(ctx) })
		}
	}
	l.watchers[w] = true
	l.hint()
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if delete(l.watchers, w); len(l.watchers) == 0 {
			delete(all.byName, name)
			l.stop()
		}
	}
}

// close ends every Watch, and returns when the lookouts have stopped.
func (all *lookouts) close() {
	all.mu.Lock()
	all.cancel()
	all.mu.Unlock()
	all.running.Wait()
}

func (l *lookout) hint() {
	select {
	case l.hints <- struct{}{}:
	default:
	}
}

func (l *lookout) audience() []watcher {
	all := l.manager.lookouts
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(l.watchers))
}

func (l *lookout) run(ctx context.Context) {
	m := l.manager
	defer m.store.Track(m.cfg.Prefix+l.name, func(bool) { l.hint() })()
	var grace noteGrace
	for next := (<-chan time.Time)(nil); ; {
		select {
		case <-l.hints:
		case <-next:
		case <-ctx.Done():
			return
		}
		// One who joins during the call must not be shown a state from before its time.
		watchers, began := l.audience(), time.Now()
		var seen sighting
		if seen.Status, seen.err = m.readStatus(ctx, l.name); ctx.Err() != nil {
			return
		}
		took := time.Since(began)
		rest := m.cfg.Recheck*3/4 - took
		if seen.Locked {
			rest = min(rest, seen.TTL+time.Millisecond) // Redis may be slow to notice an expiry
		} else if seen.err != nil && !errs.Lasting(seen.err) {
			rest = min(rest, outagePause)
		}
		if left := grace.left(m.cfg, seen, took); left > 0 {
			rest = min(rest, left)
		} else {
			for _, w := range watchers {
				w.show(seen)
			}
		}
		next = time.After(rest)
	}
}

// longestTurn is the most that Config.Turn comes to by default.
const longestTurn = 50 * time.Millisecond

// A noteGrace holds back the sighting of a holder whose note may be on its way:
//
//  1. The leader unlocks, and its release writes the key for the first in line.
//  2. The watcher reads the key, which has the new leader's name and no note.
//  3. A turn later the new leader checks in, and writes its note.
//
// At step 2 the key looks like that of a holder who has no note, so those wait too.
type noteGrace struct {
	owner string    // who has been given it
	until time.Time // for that owner
	began time.Time // since when sightings have been held back without a break
}

// left returns how much longer seen must be held back. took is a round trip.
func (g *noteGrace) left(cfg Config, seen sighting, took time.Duration) time.Duration {
	now := time.Now()
	suspect := seen.Note == "" && seen.Sharers == 0 && !seen.Since.IsZero()
	grace := max(min(cfg.Turn, cfg.Recheck), longestTurn) + 4*took
	if seen.Owner != g.owner {
		g.owner, g.until = seen.Owner, now.Add(grace)
	}
	if g.began.IsZero() {
		g.began = now
	}
	// The second bound is for a lock that keeps changing hands.
	left := min(g.until.Sub(now), g.began.Add(4*grace).Sub(now))
	if !suspect || left <= 0 {
		g.began, g.until = time.Time{}, time.Time{}
		return 0
	}
	return left
}
