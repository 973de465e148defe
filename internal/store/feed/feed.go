package feed

import (
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

// Redisson's channels have feeds of their own, since they are shed so much sooner.
type feedKey struct {
	addr     string
	redisson bool
}

// A feed carries subscriptions from one primary. When its connection breaks it
// ends, and the subscriber starts another.
type feed struct {
	feedKey
	subscriber *Subscriber
	node       *link.Node
	sharded    bool
	pending    chan struct{} // signals that subs has changed

	// Only run uses these.
	current    *connection
	shedFailed time.Time

	// The subscriber's mutex guards these.
	subs                map[string]*subscription
	added               []*subscription // they have watchers to be told
	firstLeft, lastLeft time.Time       // of the subscriptions that have left since the last shedding
}

// add has sub's watchers told once it stands. The caller holds the subscriber's mutex.
func (f *feed) add(sub *subscription) {
	sub.feed, f.subs[sub.channel] = f, sub
	f.added = append(f.added, sub)
	signal(f.pending)
}

// remove leaves sub's channel stale. The caller holds the subscriber's mutex.
func (f *feed) remove(sub *subscription) {
	sub.feed = nil
	delete(f.subs, sub.channel)
	if f.lastLeft = time.Now(); f.firstLeft.IsZero() {
		f.firstLeft = f.lastLeft
	}
	signal(f.pending)
}

func (f *feed) run() {
	s, err := f.subscriber, f.serve()

	s.mu.Lock()
	delete(s.feeds, f.feedKey)
	for _, sub := range f.subs {
		s.lose(sub)
	}
	s.mu.Unlock()
	if s.ctx.Err() == nil && !errors.Is(err, errIdle) {
		f.node.RefreshLayout()
		s.logger.Debug("actorlock: a subscriber connection ended", "server", f.addr, "error", err)
	}
}

func (f *feed) serve() (err error) {
	if f.current, err = f.dial(); err != nil {
		return err
	}
	defer func() { f.current.conn.Close() }()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for err == nil {
		timer.Reset(time.Until(f.shedDue()))
		select {
		case <-f.pending:
			err = f.flush()
		case <-timer.C:
			err = f.shed()
		case err = <-f.current.broken:
			return err
		case <-f.subscriber.ctx.Done():
			return nil
		}
	}
	return err
}

// flush subscribes to the added channels that the connection lacks, and tells their watchers.
func (f *feed) flush() error {
	s := f.subscriber
	s.mu.Lock()
	added := f.added
	f.added = nil
	lacking := slices.DeleteFunc(slices.Clone(added), func(sub *subscription) bool { return sub.feed != f || f.current.channels[sub.channel] })
	s.mu.Unlock()

	f.tell(added) // those that stand already
	err := f.current.subscribe(lacking, f.refused)
	if err == nil {
		f.tell(lacking)
	}
	return err
}

// tell gives "" to the watchers who are owed it, of those subs that stand.
func (f *feed) tell(subs []*subscription) {
	var owed []*watcher
	f.subscriber.mu.Lock()
	for _, sub := range subs {
		for _, w := range sub.watchers {
			if !w.told && sub.feed == f && f.current.channels[sub.channel] {
				w.told, owed = true, append(owed, w)
			}
		}
	}
	f.subscriber.mu.Unlock()
	for _, w := range owed {
		w.hear("")
	}
}

// refused has sub tried again, unless it was denied. Then only a new watcher does that.
func (f *feed) refused(sub *subscription, err error) {
	s := f.subscriber
	if !errs.Lasting(err) {
		f.current.drop(sub.channel)
		return
	}
	s.mu.Lock()
	f.current.channels[sub.channel] = false
	if sub.feed == f {
		f.remove(sub)
	}
	s.mu.Unlock()
	if sub.kind != Notices && !s.denied.Swap(true) {
		s.logger.Warn("actorlock: cannot subscribe, so waiters will notice a release only when they recheck", "server", f.addr, "error", err)
	}
}
