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
	// deniedPause spaces the tries at subscriptions that are denied. Those are tried again too,
	// since someone may grant the right.
	deniedPause = 3 * time.Second
	// deniedPauseEach lengthens that pause for a feed with very many channels: it is at least this
	// much for each of them.
	deniedPauseEach = 10 * time.Millisecond
)

// errNeedless ends a feed that is not needed any more. It is no failure.
var errNeedless = errors.New("the feed has nothing to carry")

// A feedKey says which subscriptions a feed carries.
type feedKey struct {
	// route names the primary, as link.Route does. It is "" outside a Cluster.
	route string
	// kind is that of the subscriptions, except that Notices go on a feed of kind Own. The other
	// kinds are kept apart because Redisson's channels are shed much sooner than ours, and keys need
	// a connection that tracks them.
	kind Kind
}

// A feed carries subscriptions from one primary. When its connection breaks it
// ends, and its subscriptions are assigned anew.
type feed struct {
	feedKey
	*Subscriber
	// changed signals to the feed's goroutine that the subscriptions have changed. It holds one
	// signal, and nobody waits to send.
	changed chan struct{}

	// Only the feed's goroutine uses the next fields.

	// node is the primary. It is nil until the link has found it.
	node *link.Node
	// current is the connection in use. It is nil until the first dial has succeeded, and is
	// replaced when stale channels are shed.
	current *connection
	// shedFailedAt is when such a replacement last failed. It is zero if none has.
	shedFailedAt time.Time
	// retry yields when it is time to try again the channels that got an error reply. It is nil
	// if none waits for that.
	retry <-chan time.Time
	// retryDue is when retry yields. It means nothing while retry is nil.
	retryDue time.Time

	// The subscriber's mutex guards the rest.

	// subs has the subscriptions by channel. A channel may have several: the names "job" and "{job}"
	// share Redisson's. No slice is empty. Each is replaced and never edited, so it may be read
	// after the mutex has been released.
	subs map[string][]*subscription
	// toReview has the subscriptions that the next catchUp looks at. Some may have left the feed by then.
	toReview []*subscription
	// staleSince is when the first channel went stale since the last shedding, or zero if none has.
	// For a feed of keys it is likewise since when a sweep has been wanted.
	staleSince time.Time
	// linger says how long to keep the connection once the feed is idle. It is never nil.
	linger *linger
}

// wakeUp has the feed's goroutine go round its loop. It does not wait.
func (f *feed) wakeUp() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// review wakes the feed, and has its next catchUp look at subs. The caller holds mu.
func (f *feed) review(subs ...*subscription) {
	f.toReview = append(f.toReview, subs...)
	f.wakeUp()
}

// reviewAll has the next catchUp look at every subscription.
func (f *feed) reviewAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.review(f.all()...)
}

// all returns the subscriptions, in a new slice. The caller holds mu.
func (f *feed) all() []*subscription {
	byChannel := slices.Collect(maps.Values(f.subs))
	return slices.Concat(byChannel...)
}

// deliver gives a message to the listeners of its channel.
func (f *feed) deliver(channel, message string) {
	f.mu.Lock()
	subs := f.subs[channel]
	f.mu.Unlock()
	for _, sub := range subs {
		sub.Hear(message)
	}
}

// run is the feed's goroutine. It serves the primary of first, the channel for which the feed was
// started. When that ends, it assigns the subscriptions that are left to new feeds.
func (f *feed) run(first string) {
	err := f.serve(first)
	linkIsOpen := f.link.Context().Err() == nil
	if linkIsOpen && !errors.Is(err, errNeedless) {
		f.pauseAfterFailure(err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.feeds, f.feedKey)
	for _, sub := range f.all() {
		f.assign(sub)
	}
	if f.kind == Key {
		f.restartToSweep()
	}
}

// pauseAfterFailure tells the listeners that they are deaf, and waits before another feed may try.
func (f *feed) pauseAfterFailure(err error) {
	f.link.Logger.Debug("actorlock: a subscriber connection ended", "server", f.route, "error", err)
	f.link.RefreshLayout()

	f.mu.Lock()
	subs := f.all()
	f.mu.Unlock()
	for _, sub := range subs {
		sub.tellDeaf()
	}

	pause := retryPause
	if errors.Is(err, errUntracked) {
		pause = untrackedPause
	}
	link.Sleep(f.link.Context(), pause)
}

// serve connects, and carries the subscriptions until the connection fails, the feed is needless,
// or the link is closed.
func (f *feed) serve(first string) error {
	if err := f.connect(first); err != nil {
		return err
	}
	defer func() { f.current.Close() }() // whichever connection is current by then

	tidyTimer := time.NewTimer(0)
	routeChecks := f.routeChecks()
	for {
		tidyTimer.Reset(time.Until(f.tidyDue()))
		select {
		case <-f.changed:
			if err := f.catchUp(); err != nil {
				return err
			}
		case <-f.retry:
			f.retry = nil
			f.reviewAll()
		case <-routeChecks:
			_, _ = f.link.Primary(f.link.Context(), first) // this refreshes the layout, if that is old
			f.reviewAll()
		case <-tidyTimer.C:
			if err := f.tidy(); err != nil {
				return err
			}
		case err := <-f.current.broken:
			return err
		case <-f.link.Context().Done():
			return nil
		}
	}
}

// connect finds the primary of first, and dials it.
func (f *feed) connect(first string) (err error) {
	f.node, err = f.link.Primary(f.link.Context(), first)
	if err != nil {
		return err
	}
	if f.node.Traits().Cluster && f.node.Addr != f.route {
		return errNeedless // the link has learned a better route since the feed was started
	}
	f.current, err = f.dial()
	return err
}

// tidyDue returns when to call tidy.
func (f *feed) tidyDue() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kind == Key {
		return f.sweepDue()
	}
	return f.shedDue()
}

// notSoon is what tidyDue returns when there is nothing to tidy. Any change wakes the feed before then.
func notSoon() time.Time { return time.Now().Add(time.Hour) }

// tidy frees what stopped subscriptions have left on the server. An error ends the feed.
func (f *feed) tidy() error {
	if f.kind == Key {
		return f.sweep()
	}
	return f.shed()
}

// catchUp acts on the subscriptions that are to be reviewed. Those whose channel has moved go to
// another feed. For the rest it subscribes if it must, and confirms that to their listeners.
// It returns an error if the connection failed.
func (f *feed) catchUp() error {
	f.mu.Lock()
	subs := f.toReview
	f.toReview = nil
	for _, sub := range subs {
		if sub.feed == f && f.link.Route(sub.channel) != f.route {
			f.assign(sub)
		}
	}
	f.mu.Unlock()

	if f.kind == Key {
		return f.trackKeys(subs)
	}
	f.confirm(subs) // those whose channel is active already need not wait for the round trip
	if err := f.current.subscribe(subs, f.retryAfterError); err != nil {
		return err
	}
	f.confirm(subs)
	return nil
}

// confirm gives "" to those of subs that have not had it, if their channel is active.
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
		sub.tellActive()
	}
}

// retryAfterError takes the server's error reply for the channel of failed. It tells all of that
// channel's listeners that they are deaf, and has the channel tried again.
func (f *feed) retryAfterError(failed *subscription, errorReply error) {
	f.mu.Lock()
	f.current.channels[failed.channel] = false
	subs := f.subs[failed.channel]
	channelCount := len(f.subs)
	f.mu.Unlock()
	for _, sub := range subs {
		sub.tellDeaf()
	}

	if !errs.Lasting(errorReply) {
		f.link.RefreshLayout()
		f.retryIn(retryPause)
		return
	}
	f.retryIn(max(deniedPause, time.Duration(channelCount)*deniedPauseEach))
	if failed.kind == Key {
		return
	}
	alreadyWarned := f.warnedOfDenial.Swap(true)
	if !alreadyWarned {
		f.link.Logger.Warn("actorlock: cannot subscribe, so this process polls Redis instead",
			"channel", failed.channel, "server", f.node.Addr, "error", errorReply)
	}
}

// retryIn has all subscriptions reviewed after pause, unless a retry is due sooner.
func (f *feed) retryIn(pause time.Duration) {
	due := time.Now().Add(pause)
	if f.retry == nil || due.Before(f.retryDue) {
		f.retry = time.After(pause)
		f.retryDue = due
	}
}
