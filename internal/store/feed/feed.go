package feed

import (
	"errors"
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
	s := f.subscriber
	err := f.serve()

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
		if due, ok := f.shedDue(); ok {
			timer.Reset(time.Until(due))
		} else {
			timer.Stop()
		}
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
	var standing, lacking []*subscription
	s.mu.Lock()
	for _, sub := range f.added {
		switch {
		case sub.feed != f:
		case f.current.channels[sub.channel]:
			standing = append(standing, sub)
		default:
			lacking = append(lacking, sub)
		}
	}
	f.added = nil
	s.mu.Unlock()

	f.tell(standing)
	if len(lacking) == 0 {
		return nil
	}
	refusals, err := f.current.subscribe(lacking)
	if err != nil {
		return err
	}
	for sub, refusal := range refusals {
		f.refused(sub, refusal)
	}
	f.tell(lacking)
	return nil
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
	if sub.kind != Notices {
		s.denied.Do(func() {
			s.logger.Warn("actorlock: cannot subscribe, so waiters will notice a release only when they recheck",
				"server", f.addr, "error", err)
		})
	}
}
