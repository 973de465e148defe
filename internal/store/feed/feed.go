package feed

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

// retryPause spaces the tries at subscriptions that have failed.
const retryPause = 100 * time.Millisecond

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
	traits     link.Traits
	current    *connection
	shedFailed time.Time

	// The subscriber's mutex guards these.
	watchers            map[string][]*watcher // by channel; replaced, never edited. "job" and "{job}" share Redisson's.
	due                 []*watcher            // for the next flush
	pause               time.Duration         // after that flush
	firstLeft, lastLeft time.Time             // of the channels that have gone stale since the last shedding
}

// review has the next flush look at a channel's watchers. The caller holds mu.
func (f *feed) review(channel string) {
	f.due = append(f.due, f.watchers[channel]...)
	select {
	case f.pending <- struct{}{}:
	default:
	}
}

// leave takes w from its feed, if it has one. The caller holds the subscriber's mutex.
func (w *watcher) leave() {
	f := w.feed
	if w.feed = nil; f == nil {
		return
	}
	f.watchers[w.channel] = slices.DeleteFunc(slices.Clone(f.watchers[w.channel]), func(other *watcher) bool { return other == w })
	if len(f.watchers[w.channel]) == 0 {
		delete(f.watchers, w.channel)
		if f.lastLeft = time.Now(); f.firstLeft.IsZero() {
			f.firstLeft = f.lastLeft
		}
		f.review(w.channel)
	}
}

// all returns the watchers. The caller holds mu.
func (f *feed) all() []*watcher { return slices.Concat(slices.Collect(maps.Values(f.watchers))...) }

func (f *feed) deliver(channel, message string) {
	var watchers []*watcher
	f.locked(func() { watchers = f.watchers[channel] })
	for _, w := range watchers {
		w.hear(message)
	}
}

// run serves the primary of first, the channel for which the feed was started.
func (f *feed) run(first string) {
	err := f.serve(first)
	if f.link.Context().Err() == nil && !errors.Is(err, errNeedless) {
		f.link.Logger.Debug("actorlock: a subscriber connection ended", "server", f.route, "error", err)
		f.link.RefreshLayout()
		f.hintAll()
		link.Sleep(f.link.Context(), retryPause)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.feeds, f.feedKey)
	for _, w := range f.all() {
		if w.leave(); !errors.Is(err, errUntracked) {
			f.place(w)
		}
	}
}

func (f *feed) serve(first string) (err error) {
	if f.node, err = f.link.Primary(f.link.Context(), first); err != nil {
		return err
	}
	if f.traits = f.node.Traits(); f.traits.Cluster && f.node.Addr != f.route {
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
		case <-checks:
			_, _ = f.link.Primary(f.link.Context(), first) // which refreshes an old layout
			f.locked(func() { f.due = f.all() })
			err = f.flush()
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
	due, pause := f.due, f.pause
	f.due, f.pause = nil, 0
	for _, w := range due {
		if w.feed == f && f.link.Route(w.channel) != f.route {
			f.place(w)
		}
	}
	f.mu.Unlock()

	f.tell(due) // those whose channel stands already
	err := f.current.subscribe(due, f.refused)
	if err == nil {
		f.tell(due)
		link.Sleep(f.link.Context(), pause)
	}
	return err
}

// tell gives "" to those of watchers who are owed it, and whose channel stands.
func (f *feed) tell(watchers []*watcher) {
	var owed []*watcher
	f.mu.Lock()
	for _, w := range watchers {
		if w.feed == f && !w.told && f.current.channels[w.channel] {
			w.told, owed = true, append(owed, w)
		}
	}
	f.mu.Unlock()
	for _, w := range owed {
		w.hear("")
	}
}

// refused has a channel tried again, unless it was denied. Then only a new watcher does that.
func (f *feed) refused(w *watcher, err error) {
	f.current.drop(w.channel, retryPause)
	if !errs.Lasting(err) {
		f.link.RefreshLayout()
		return
	}
	f.locked(w.leave)
	if (w.kind == Own || w.kind == Redisson) && !f.denied.Swap(true) {
		f.link.Logger.Warn("actorlock: cannot subscribe, so waiters will notice a release only when they recheck", "server", f.node.Addr, "error", err)
	}
}
