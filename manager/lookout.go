package manager

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

const (
	// outagePause spaces the reads of a lock while Redis is away.
	outagePause = 500 * time.Millisecond
	// trackedPause spaces the reads of a tracked lock that does not change, in case a hint was lost.
	trackedPause = 30 * time.Second
)

// A lookout reads one lock for all its watchers: at each hint, and when the lock or one of its
// shares is due to expire. If Redis tracks the key, it also reads it every trackedPause, and
// otherwise within every Recheck.
type lookout struct {
	all     *lookouts          // of its manager
	key     string             // with Config.Prefix
	hints   chan struct{}      // signals that the lock is to be read
	tracked atomic.Bool        // each write to the key will bring a hint
	stop    context.CancelFunc // ends run

	// The mutex of all guards these.
	watchers map[watcher]bool // who are shown what it reads
	answered time.Time        // when it last showed a status; zero if it has shown none, or an error since
}

// startLookout returns a lookout that waits for its first hint. The caller holds the mutex of all.
func startLookout(all *lookouts, key string) *lookout {
	ctx, stop := context.WithCancel(all.ctx)
	l := &lookout{all: all, key: key, hints: make(chan struct{}, 1), stop: stop, watchers: map[watcher]bool{}}
	all.running.Go(func() { l.run(ctx) })
	return l
}

func (l *lookout) hint() {
	select {
	case l.hints <- struct{}{}:
	default:
	}
}

func (l *lookout) run(ctx context.Context) {
	m := l.all.manager
	untrack := m.store.Track(l.key, func(tracked bool) {
		l.tracked.Store(tracked)
		l.hint()
	})
	defer untrack()
	var grace noteGrace
	next := time.NewTimer(trackedPause)
	defer next.Stop()
	for {
		select {
		case <-l.hints:
		case <-next.C:
		case <-ctx.Done():
			return
		}
		// One who joins during the read must not be shown a state from before its time.
		watchers := l.audience()
		began := time.Now()
		status := l.read(ctx)
		if ctx.Err() != nil {
			return
		}
		took := time.Since(began)

		rest := l.rest(status, took)
		if left := grace.left(m.cfg, status, took); left > 0 {
			rest = min(rest, left)
		} else {
			l.show(watchers, status)
		}
		next.Reset(rest)
	}
}

func (l *lookout) audience() []watcher {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	return slices.Collect(maps.Keys(l.watchers))
}

// read sets no deadline, so that a backlog in this process does not pass for an outage.
func (l *lookout) read(ctx context.Context) store.Status {
	if reads := l.all.reads; reads != nil {
		select {
		case reads <- struct{}{}:
			defer func() { <-reads }()
		case <-ctx.Done():
			return store.Status{Err: ctx.Err()}
		}
	}
	statuses, _ := l.all.manager.store.Statuses(ctx, []string{l.key}, store.Watching) // each has its error
	return statuses[0]
}

// rest returns how long to wait for a hint after a read that took so long.
func (l *lookout) rest(status store.Status, took time.Duration) time.Duration {
	rest := l.all.pollPeriod() - took
	switch {
	case status.Err != nil && !errs.Lasting(status.Err):
		return min(rest, outagePause)
	case status.Err == nil && !status.Partial && l.tracked.Load():
		// It ends on a whole second, so that the reads of many names share a call.
		rest = trackedPause - time.Since(l.all.manager.born)%time.Second
	}
	if status.Stable > 0 {
		// Redis may be slow to notice that a key has expired, and never notices it of a share.
		rest = min(rest, status.Stable+time.Millisecond)
	}
	return rest
}

func (l *lookout) show(watchers []watcher, status store.Status) {
	seen := sighting{err: status.Err}
	if status.Err == nil {
		seen.Status = l.all.manager.status(l.key, status)
	}
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	for _, w := range watchers {
		w.show(seen)
	}
	if status.Err == nil {
		l.answered = time.Now()
		return
	}
	l.all.spread(l, status.Err)
	l.answered = time.Time{}
}
