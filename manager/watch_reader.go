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
	reader := &statusReader{all: all, key: key, hints: make(chan struct{}, 1), stop: stop, watchers: map[watcher]bool{}}
	all.running.Go(func() { reader.loop(ctx) })
	return reader
}

func (reader *statusReader) hint() {
	select {
	case reader.hints <- struct{}{}:
	default:
	}
}

func (reader *statusReader) loop(ctx context.Context) {
	m := reader.all.manager
	untrack := m.store.Track(reader.key, func(tracked bool) {
		reader.tracked.Store(tracked)
		reader.hint()
	})
	defer untrack()
	var grace noteDelay
	next := time.NewTimer(trackedPause)
	defer next.Stop()
	for {
		select {
		case <-reader.hints:
		case <-next.C:
		case <-ctx.Done():
			return
		}
		r := reader.read(ctx)
		if ctx.Err() != nil {
			return
		}
		rest := reader.pauseAfter(r)
		if left := grace.remaining(m.cfg, r.Status, r.took); left > 0 {
			rest = min(rest, left)
		} else {
			reader.show(r)
		}
		next.Reset(rest)
	}
}

func (reader *statusReader) currentWatchers() []watcher {
	reader.all.mu.Lock()
	defer reader.all.mu.Unlock()
	return slices.Collect(maps.Keys(reader.watchers))
}

// read sets no deadline, so that a backlog in this process does not pass for an outage.
func (reader *statusReader) read(ctx context.Context) reading {
	r := reading{primary: reader.all.primaryOf(reader.key)}
	select {
	case r.primary.reads <- struct{}{}:
		defer func() { <-r.primary.reads }()
	case <-ctx.Done():
		return r
	}
	select {
	case <-reader.hints: // one that came meanwhile needs no other read
	default:
	}
	r.watchers = reader.currentWatchers()
	r.began = time.Now()
	statuses, _ := reader.all.manager.store.Statuses(ctx, []string{reader.key}, store.Watching) // each has its error
	r.Status = statuses[0]
	r.took = time.Since(r.began)
	return r
}

// pauseAfter returns how long to wait for a hint after r.
func (reader *statusReader) pauseAfter(r reading) time.Duration {
	rest := reader.all.pollPeriod() - r.took
	switch {
	case r.Err != nil && !errs.Lasting(r.Err):
		return min(rest, outagePause)
	case r.Err == nil && !r.Partial && reader.tracked.Load():
		// It ends on a whole second, so that the reads of many names share a call.
		rest = trackedPause - time.Since(reader.all.manager.openedAt)%time.Second
	}
	if r.Stable > 0 {
		// Redis may be slow to notice that a key has expired, and never notices it of a share.
		rest = min(rest, r.Stable+time.Millisecond)
	}
	return rest
}

func (reader *statusReader) show(r reading) {
	seen := watchedStatus{err: r.Err}
	if r.Err == nil {
		seen.Status = reader.all.manager.publicStatus(reader.key, r.Status)
	}
	reader.all.mu.Lock()
	defer reader.all.mu.Unlock()
	if r.silent() && time.Since(r.primary.answered) < reader.all.manager.cfg.Timeout/2 {
		reader.hint() // the primary answers other reads, so it or this process is only slow
		return
	}
	if r.silent() {
		reader.silence(r.Err)
		reader.all.spread(r)
		return
	}
	for _, w := range r.watchers {
		w.show(seen)
	}
	reader.silenced = false
	if r.Err == nil {
		reader.answered = time.Now()
		r.primary.answered = reader.answered
		return
	}
	// A name that has never been served, such as one that an ACL denies, says nothing of the others.
	if !reader.answered.IsZero() && errors.Is(r.Err, ErrUnavailable) {
		reader.all.spread(r)
	}
	reader.answered = time.Time{}
}

// silence tells the watchers that Redis does not answer. The caller holds the mutex of all.
func (reader *statusReader) silence(err error) {
	if !reader.silenced {
		for w := range reader.watchers {
			w.show(watchedStatus{err: err})
		}
	}
	reader.silenced = true
	reader.answered = time.Time{}
}
