package feed

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

const (
	// retryPause spaces the tries at subscriptions that have failed. The link spaces the dials.
	retryPause = 100 * time.Millisecond
	// A subscription that is denied is tried again too, since someone may grant the right. With
	// very many, the pause is deniedPauseEach for each of them.
	deniedPause     = 3 * time.Second
	deniedPauseEach = 10 * time.Millisecond
)

var errNeedless = errors.New("the feed has nothing to carry")

// Each kind has feeds of its own: Redisson's channels are shed much sooner than ours,
// and keys need a connection that tracks them.
type feedKey struct {
	route string // from link.Route
	kind  Kind
}

// A feed carries subscriptions from one primary. When its connection breaks it
// ends, and its watchers are placed anew.
type feed struct {
	feedKey
	*Subscriber
	pending chan struct{} // signals that the watchers have changed

	// Only run sets these.
	node       *link.Node
	current    *connection
	shedFailed time.Time
	retry      <-chan time.Time // nil unless a channel has been refused
	retryDue   time.Time        // when that yields

	// The subscriber's mutex guards these.
	watchers  map[string][]*watcher // by channel; replaced, never edited. "job" and "{job}" share Redisson's.
	due       []*watcher            // for the next flush
	firstLeft time.Time             // of the channels that have gone stale since the last shedding
	linger    *linger
}

// review wakes the feed, and has its next flush look at watchers. The caller holds mu.
func (f *feed) review(watchers ...*watcher) {
	f.due = append(f.due, watchers...)
	select {
	case f.pending <- struct{}{}:
	default:
	}
}

// leave takes w from its feed, if it has one. The caller holds the subscriber's mutex.
func (w *watcher) leave() {
	f := w.feed
	if f == nil {
		return
	}
	w.feed = nil
	f.watchers[w.channel] = slices.DeleteFunc(slices.Clone(f.watchers[w.channel]), func(other *watcher) bool { return other == w })
	if len(f.watchers[w.channel]) == 0 {
		delete(f.watchers, w.channel)
		f.linger.leftAt = time.Now()
		if f.firstLeft.IsZero() {
			f.firstLeft = f.linger.leftAt
		}
		f.review()
	}
}

// all returns the watchers. The caller holds mu.
func (f *feed) all() []*watcher { return slices.Concat(slices.Collect(maps.Values(f.watchers))...) }

func (f *feed) deliver(channel, message string) {
	var watchers []*watcher
	f.locked(func() { watchers = f.watchers[channel] })
	for _, w := range watchers {
		w.Hear(message)
	}
}

// run serves the primary of first, the channel for which the feed was started.
func (f *feed) run(first string) {
	err := f.serve(first)
	if f.link.Context().Err() == nil && !errors.Is(err, errNeedless) {
		f.link.Logger.Debug("actorlock: a subscriber connection ended", "server", f.route, "error", err)
		f.link.RefreshLayout()
		f.reportBreak()
		pause := retryPause
		if errors.Is(err, errUntracked) {
			pause = untrackedPause
		}
		link.Sleep(f.link.Context(), pause)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.feeds, f.feedKey)
	for _, w := range f.all() {
		f.place(w)
	}
	f.bequeathLitter()
}

func (f *feed) serve(first string) (err error) {
	if f.node, err = f.link.Primary(f.link.Context(), first); err != nil {
		return err
	}
	if f.node.Traits().Cluster && f.node.Addr != f.route {
		return errNeedless // the link has learnt better since
	}
	if f.current, err = f.dial(); err != nil {
		return err
	}
	defer func() { f.current.Close() }()
	timer, checks := time.NewTimer(0), f.routeChecks()
	for err == nil {
		timer.Reset(time.Until(f.shedDue()))
		select {
		case <-f.pending:
			err = f.flush()
		case <-f.retry:
			f.retry = nil
			f.locked(func() { f.review(f.all()...) })
		case <-checks:
			_, _ = f.link.Primary(f.link.Context(), first) // which refreshes an old layout
			f.locked(func() { f.review(f.all()...) })
		case <-timer.C:
			err = f.shed()
		case err = <-f.current.broken:
			return err
		case <-f.link.Context().Done():
			return nil
		}
	}
	return err
}

// flush subscribes for the watchers that are due, and tells them. It sends away those
// whose channel has moved.
func (f *feed) flush() error {
	f.mu.Lock()
	due := f.due
	f.due = nil
	for _, w := range due {
		if w.feed == f && f.link.Route(w.channel) != f.route {
			f.place(w)
		}
	}
	f.mu.Unlock()

	if f.kind == Key {
		return f.readKeys(due)
	}
	f.tell(due) // those whose channel stands already
	err := f.current.subscribe(due, f.refused)
	if err == nil {
		f.tell(due)
	}
	return err
}

// tell gives "" to those of watchers who are owed it, if their channel stands.
func (f *feed) tell(watchers []*watcher) {
	var owed []*watcher
	f.mu.Lock()
	for _, w := range watchers {
		if w.feed == f && !w.told && f.current.channels[w.channel] {
			w.told = true
			owed = append(owed, w)
		}
	}
	f.mu.Unlock()
	for _, w := range owed {
		w.setDeaf(false)
		w.Hear("")
	}
}

// refused has w tried again.
func (f *feed) refused(w *watcher, err error) {
	f.mu.Lock()
	f.current.channels[w.channel] = false
	unheard, channels := f.watchers[w.channel], len(f.watchers)
	f.mu.Unlock()
	for _, w := range unheard {
		w.setDeaf(true)
	}
	if !errs.Lasting(err) {
		f.link.RefreshLayout()
		f.retryIn(retryPause)
		return
	}
	f.retryIn(max(deniedPause, time.Duration(channels)*deniedPauseEach))
	if w.kind != Key && !f.denied.Swap(true) {
		f.link.Logger.Warn("actorlock: cannot subscribe, so this process polls Redis instead",
			"channel", w.channel, "server", f.node.Addr, "error", err)
	}
}

// retryIn leaves alone a retry that is due sooner.
func (f *feed) retryIn(pause time.Duration) {
	if due := time.Now().Add(pause); f.retry == nil || due.Before(f.retryDue) {
		f.retry, f.retryDue = time.After(pause), due
	}
}

// reportBreak follows a failure.
func (f *feed) reportBreak() {
	var watchers []*watcher
	f.locked(func() { watchers = f.all() })
	for _, w := range watchers {
		w.setDeaf(true)
	}
}
