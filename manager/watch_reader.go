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
	// outagePause is the longest pause between the reads of a lock while Redis is away.
	outagePause = 500 * time.Millisecond
	// trackedPause is the pause between the reads of a tracked lock that does not change. It is read
	// at all only in case a hint was lost.
	trackedPause = 30 * time.Second
)

// A statusReader is a goroutine that reads one lock for all of its watchers in a manager.
//
// It reads at each hint, which is any reason to read now: Redis says that the key was written, a
// watcher joins, or another name's read has failed. It also reads when the lock or one of its shares
// is due to expire. Besides, it reads every trackedPause if Redis tracks the key, and otherwise
// within every Recheck.
type statusReader struct {
	// all is the set of its manager's readers. It never changes.
	all *statusReaders
	// key is the lock's key, with Config.Prefix. It never changes.
	key string
	// hints holds one token if the lock is to be read. Hints that come together thus cost one read.
	hints chan struct{}
	// tracked says that Redis tracks the key, so that each write to it will bring a hint.
	tracked atomic.Bool
	// stop ends the goroutine.
	stop context.CancelFunc

	// all.mu guards the fields below.

	// watchers is the set of those who are shown what is read. The reader is stopped when the last leaves.
	watchers map[watcher]bool
	// answered is when a status was last shown. It is zero before the first, and after an error.
	answered time.Time
	// silenced says that the last thing that every watcher was shown is that Redis did not answer.
	silenced bool
}

// A reading is what came of one read.
type reading struct {
	// Status is the answer. Its Err says why there is none.
	store.Status
	// primary is the one that the read was meant for.
	primary *primary
	// watchers are those who had joined when the read began. One who joined later must not be shown
	// the answer, which may be older than its call of Watch.
	watchers []watcher
	// began is when the primary had room for the read.
	began time.Time
	// took is the time from then until the answer or the error.
	took time.Duration
}

// silent reports whether the read failed because no reply came in time.
func (r reading) silent() bool { return errors.Is(r.Err, os.ErrDeadlineExceeded) }

// startStatusReader returns a reader of key, which waits for its first hint. The caller holds all.mu.
func startStatusReader(all *statusReaders, key string) *statusReader {
	ctx, stop := context.WithCancel(all.ctx)
	reader := &statusReader{
		all:      all,
		key:      key,
		hints:    make(chan struct{}, 1),
		stop:     stop,
		watchers: map[watcher]bool{},
	}
	all.running.Go(func() { reader.loop(ctx) })
	return reader
}

// hint has the lock read again soon. It never waits, and takes no lock.
func (reader *statusReader) hint() {
	select {
	case reader.hints <- struct{}{}:
	default:
	}
}

// loop reads the lock and shows it to the watchers, until ctx ends.
func (reader *statusReader) loop(ctx context.Context) {
	m := reader.all.manager
	untrack := m.store.Track(reader.key, func(tracked bool) {
		reader.tracked.Store(tracked)
		reader.hint()
	})
	defer untrack()

	var delay noteDelay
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
		pause := reader.pauseAfter(r)
		waitForNote := delay.remaining(m.cfg, r.Status, r.took)
		if waitForNote > 0 {
			pause = min(pause, waitForNote) // r is dropped, and a later read is shown in its place
		} else {
			reader.show(r)
		}
		next.Reset(pause)
	}
}

// currentWatchers returns a copy of the set of watchers.
func (reader *statusReader) currentWatchers() []watcher {
	reader.all.mu.Lock()
	defer reader.all.mu.Unlock()
	return slices.Collect(maps.Keys(reader.watchers))
}

// read waits until the lock's primary has room for another read, and then asks it. If ctx ends
// meanwhile, the result means nothing.
//
// It sets no deadline, so that a backlog in this process is not taken for an outage. The store
// times the call from when it is written.
func (reader *statusReader) read(ctx context.Context) reading {
	r := reading{primary: reader.all.primaryOf(reader.key)}
	select {
	case r.primary.reads <- struct{}{}:
		defer func() { <-r.primary.reads }()
	case <-ctx.Done():
		return r
	}

	// This read also serves a hint that came while it waited for room.
	select {
	case <-reader.hints:
	default:
	}

	r.watchers = reader.currentWatchers()
	r.began = time.Now()
	// The error can be dropped, since each status carries its own.
	statuses, _ := reader.all.manager.store.Statuses(ctx, []string{reader.key}, store.Watching)
	r.Status = statuses[0]
	r.took = time.Since(r.began)
	return r
}

// pauseAfter returns how long after r the lock is to be read again, if no hint comes.
func (reader *statusReader) pauseAfter(r reading) time.Duration {
	pause := reader.all.pollPeriod() - r.took
	if r.Err != nil && !errs.Lasting(r.Err) {
		return min(pause, outagePause)
	}

	// If some of a quorum's servers had no say, the status may change with no write to the key.
	hintWillCome := r.Err == nil && !r.Partial && reader.tracked.Load()
	if hintWillCome {
		// The pause ends on a whole second of the manager's life, so that the reads of many names share a call.
		intoSecond := time.Since(reader.all.manager.openedAt) % time.Second
		pause = trackedPause - intoSecond
	}
	if r.Stable > 0 {
		// Redis may be slow to notice that a key has expired, and it never notices that a share has.
		pause = min(pause, r.Stable+time.Millisecond)
	}
	return pause
}

// show tells the watchers what came of a read. If that is an outage, it tells the other names on
// the primary too.
func (reader *statusReader) show(r reading) {
	seen := watchedStatus{err: r.Err}
	if r.Err == nil {
		seen.Status = reader.all.manager.publicStatus(reader.key, r.Status)
	}
	reader.all.mu.Lock()
	defer reader.all.mu.Unlock()
	if r.silent() {
		reader.judgeSilence(r)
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

	// Only a name that was being served says anything of the others. One that always fails, as
	// when an ACL denies it, would have them all read again and again.
	wasServed := !reader.answered.IsZero()
	if wasServed && errors.Is(r.Err, ErrUnavailable) {
		reader.all.spread(r)
	}
	reader.answered = time.Time{}
}

// judgeSilence decides whether a read that got no reply shows an outage. The caller holds all.mu.
func (reader *statusReader) judgeSilence(r reading) {
	othersAreAnswered := time.Since(r.primary.answered) < reader.all.manager.cfg.Timeout/2
	if othersAreAnswered {
		reader.hint() // the primary or this process is only slow, so try again
		return
	}
	reader.silence(r.Err)
	reader.all.spread(r)
}

// silence tells the watchers that Redis does not answer, unless they know. The caller holds all.mu.
func (reader *statusReader) silence(err error) {
	if !reader.silenced {
		for w := range reader.watchers {
			w.show(watchedStatus{err: err})
		}
	}
	reader.silenced = true
	reader.answered = time.Time{}
}
