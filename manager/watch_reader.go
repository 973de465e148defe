package manager

import (
	"context"
	"errors"
	"maps"
	"os"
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

// A statusReader reads one lock for all its watchers: at each hint, and when the lock or one of its
// shares is due to expire. If Redis tracks the key, it also reads it every trackedPause, and
// otherwise within every Recheck.
type statusReader struct {
	all     *statusReaders     // of its manager
	key     string             // with Config.Prefix
	hints   chan struct{}      // signals that the lock is to be read
	tracked atomic.Bool        // each write to the key will bring a hint
	stop    context.CancelFunc // ends run

	// The mutex of all guards these.
	watchers map[watcher]bool // who are shown what it reads
	answered time.Time        // when it last showed a status; zero if it has shown none, or an error since
	silenced bool             // the last that each of watchers was shown is that Redis did not answer
}

// A reading is what came of one read.
type reading struct {
	store.Status
	primary  *primary      // that it was meant for
	watchers []watcher     // who had joined when it began: no other may be shown so old a state
	began    time.Time     // once there was room for it
	took     time.Duration // from then
}

func (r reading) silent() bool { return errors.Is(r.Err, os.ErrDeadlineExceeded) }

// startStatusReader returns a lookout that waits for its first hint. The caller holds the mutex of all.
func startStatusReader(all *statusReaders, key string) *statusReader {
	ctx, stop := context.WithCancel(all.ctx)
	l := &statusReader{all: all, key: key, hints: make(chan struct{}, 1), stop: stop, watchers: map[watcher]bool{}}
	all.running.Go(func() { l.loop(ctx) })
	return l
}

func (l *statusReader) hint() {
	select {
	case l.hints <- struct{}{}:
	default:
	}
}

func (l *statusReader) loop(ctx context.Context) {
	m := l.all.manager
	untrack := m.store.Track(l.key, func(tracked bool) {
		l.tracked.Store(tracked)
		l.hint()
	})
	defer untrack()
	var grace noteDelay
	next := time.NewTimer(trackedPause)
	defer next.Stop()
	for {
		select {
		case <-l.hints:
		case <-next.C:
		case <-ctx.Done():
			return
		}
		r := l.read(ctx)
		if ctx.Err() != nil {
			return
		}
		rest := l.rest(r)
		if left := grace.left(m.cfg, r.Status, r.took); left > 0 {
			rest = min(rest, left)
		} else {
			l.show(r)
		}
		next.Reset(rest)
	}
}

func (l *statusReader) currentWatchers() []watcher {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	return slices.Collect(maps.Keys(l.watchers))
}

// read sets no deadline, so that a backlog in this process does not pass for an outage.
func (l *statusReader) read(ctx context.Context) reading {
	r := reading{primary: l.all.primaryOf(l.key)}
	select {
	case r.primary.reads <- struct{}{}:
		defer func() { <-r.primary.reads }()
	case <-ctx.Done():
		return r
	}
	select {
	case <-l.hints: // one that came meanwhile needs no other read
	default:
	}
	r.watchers = l.currentWatchers()
	r.began = time.Now()
	statuses, _ := l.all.manager.store.Statuses(ctx, []string{l.key}, store.Watching) // each has its error
	r.Status = statuses[0]
	r.took = time.Since(r.began)
	return r
}

// rest returns how long to wait for a hint after r.
func (l *statusReader) rest(r reading) time.Duration {
	rest := l.all.pollPeriod() - r.took
	switch {
	case r.Err != nil && !errs.Lasting(r.Err):
		return min(rest, outagePause)
	case r.Err == nil && !r.Partial && l.tracked.Load():
		// It ends on a whole second, so that the reads of many names share a call.
		rest = trackedPause - time.Since(l.all.manager.openedAt)%time.Second
	}
	if r.Stable > 0 {
		// Redis may be slow to notice that a key has expired, and never notices it of a share.
		rest = min(rest, r.Stable+time.Millisecond)
	}
	return rest
}

func (l *statusReader) show(r reading) {
	seen := watchedStatus{err: r.Err}
	if r.Err == nil {
		seen.Status = l.all.manager.publicStatus(l.key, r.Status)
	}
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	if r.silent() && time.Since(r.primary.answered) < l.all.manager.cfg.Timeout/2 {
		l.hint() // the primary answers other reads, so it or this process is only slow
		return
	}
	if r.silent() {
		l.silence(r.Err)
		l.all.spread(r)
		return
	}
	for _, w := range r.watchers {
		w.show(seen)
	}
	l.silenced = false
	if r.Err == nil {
		l.answered = time.Now()
		r.primary.answered = l.answered
		return
	}
	// A name that has never been served, such as one that an ACL denies, says nothing of the others.
	if !l.answered.IsZero() && errors.Is(r.Err, ErrUnavailable) {
		l.all.spread(r)
	}
	l.answered = time.Time{}
}

// silence tells the watchers that Redis does not answer. The caller holds the mutex of all.
func (l *statusReader) silence(err error) {
	if !l.silenced {
		for w := range l.watchers {
			w.show(watchedStatus{err: err})
		}
	}
	l.silenced = true
	l.answered = time.Time{}
}
