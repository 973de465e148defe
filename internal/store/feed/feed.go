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
	subs       map[string][]*subscription // by channel; replaced, never edited. "job" and "{job}" share Redisson's.
	due        []*subscription            // for the next flush
	staleSince time.Time                  // of the channels that have gone stale since the last shedding
	linger     *linger
}

// review wakes the feed, and has its next flush look at watchers. The caller holds mu.
func (f *feed) review(subs ...*subscription) {
	f.due = append(f.due, subs...)
	select {
	case f.pending <- struct{}{}:
	default:
	}
}

// all returns the watchers. The caller holds mu.
func (f *feed) all() []*subscription {
	return slices.Concat(slices.Collect(maps.Values(f.subs))...)
}

func (f *feed) deliver(channel, message string) {
	var subs []*subscription
	f.locked(func() { subs = f.subs[channel] })
	for _, sub := range subs {
		sub.Hear(message)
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
	for _, sub := range f.all() {
		f.assign(sub)
	}
	f.restartToSweep()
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
			err = f.catchUp()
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
func (f *feed) catchUp() error {
	f.mu.Lock()
	due := f.due
	f.due = nil
	for _, sub := range due {
		if sub.feed == f && f.link.Route(sub.channel) != f.route {
			f.assign(sub)
		}
	}
	f.mu.Unlock()

	if f.kind == Key {
		return f.readKeys(due)
	}
	f.confirm(due) // those whose channel stands already
	err := f.current.subscribe(due, f.retryAfterError)
	if err == nil {
		f.confirm(due)
	}
	return err
}

// tell gives "" to those of watchers who are owed it, if their channel stands.
func (f *feed) confirm(subs []*subscription) {
	var owed []*subscription
	f.mu.Lock()
	for _, sub := range subs {
		if sub.feed == f && !sub.confirmed && f.current.channels[sub.channel] {
			sub.confirmed = true
			owed = append(owed, sub)
		}
	}
	f.mu.Unlock()
	for _, sub := range owed {
		sub.setDeaf(false)
		sub.Hear("")
	}
}

// refused has sub tried again.
func (f *feed) retryAfterError(sub *subscription, err error) {
	f.mu.Lock()
	f.current.channels[sub.channel] = false
	unheard, channels := f.subs[sub.channel], len(f.subs)
	f.mu.Unlock()
	for _, sub := range unheard {
		sub.setDeaf(true)
	}
	if !errs.Lasting(err) {
		f.link.RefreshLayout()
		f.retryIn(retryPause)
		return
	}
	f.retryIn(max(deniedPause, time.Duration(channels)*deniedPauseEach))
	if sub.kind != Key && !f.denied.Swap(true) {
		f.link.Logger.Warn("actorlock: cannot subscribe, so this process polls Redis instead",
			"channel", sub.channel, "server", f.node.Addr, "error", err)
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
	var subs []*subscription
	f.locked(func() { subs = f.all() })
	for _, sub := range subs {
		sub.setDeaf(true)
	}
}
