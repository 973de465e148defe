package store

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// replacePause spaces the tries at subscriptions that have failed.
	replacePause = 50 * time.Millisecond
	// primaryCheck is how often the subscriber looks for a Sentinel failover.
	// A connection to the old primary stays open, and silent.
	primaryCheck = 100 * time.Millisecond
)

// A subscriber keeps all of a deployment's subscriptions alive, on one feed or,
// with sharded pub/sub, on one for each primary.
type subscriber struct {
	d       *Deployment
	pending chan struct{} // signals that unplaced has grown
	denied  sync.Once
	workers sync.WaitGroup

	mu       sync.Mutex // also guards the feeds' changes
	started  bool
	wanted   map[string]*subscription
	unplaced []*subscription
	failed   bool // since the last placing
	feeds    map[string]*feed
}

type subscription struct {
	channel  string
	kind     Channel
	watchers []*func() // "job" and "{job}" share Redisson's channel
	feed     *feed     // on which it was last asked for
	unplaced bool
}

func newSubscriber(d *Deployment) *subscriber {
	return &subscriber{d: d, pending: make(chan struct{}, 1), wanted: map[string]*subscription{}, feeds: map[string]*feed{}}
}

func (s *subscriber) watch(channel string, kind Channel, wake func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started && s.d.ctx.Err() == nil {
		s.started = true
		s.workers.Go(s.run)
	}
	sub := s.wanted[channel]
	if sub == nil {
		sub = &subscription{channel: channel, kind: kind}
		s.wanted[channel] = sub
	}
	sub.watchers = append(sub.watchers, &wake)
	s.unplace(sub) // even if it is live: the confirmation is the new watcher's first wake
	return func() { s.unwatch(sub, &wake) }
}

func (s *subscriber) unwatch(sub *subscription, wake *func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A copy, because deliver reads the old slice without the mutex.
	sub.watchers = slices.DeleteFunc(slices.Clone(sub.watchers), func(w *func()) bool { return w == wake })
	if len(sub.watchers) == 0 {
		delete(s.wanted, sub.channel)
		sub.moveTo(nil)
	}
}

func (s *subscriber) deliver(channel string) {
	s.mu.Lock()
	var watchers []*func()
	if sub := s.wanted[channel]; sub != nil {
		watchers = sub.watchers
	}
	s.mu.Unlock()
	for _, wake := range watchers {
		(*wake)()
	}
}

// unplace has run subscribe sub again. The caller holds mu.
func (s *subscriber) unplace(sub *subscription) {
	if !sub.unplaced {
		sub.unplaced = true
		s.unplaced = append(s.unplaced, sub)
		signal(s.pending)
	}
}

// moveTo leaves the old feed and joins f, which may be nil. The caller holds mu.
func (sub *subscription) moveTo(f *feed) {
	if sub.feed != nil && sub.feed != f {
		sub.feed.ask(sub, false)
	}
	if sub.feed = f; f != nil {
		f.ask(sub, true)
	}
}

// dropped is told when f has lost or been refused one channel.
func (s *subscriber) dropped(f *feed, channel string, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub := s.wanted[channel]; sub != nil && sub.feed == f {
		s.failed = s.failed || failed
		s.unplace(sub)
	}
}

// ended is told when f has lost its connection, and with it every channel.
func (s *subscriber) ended(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.feeds, f.node.addr)
	s.failed = true
	for _, sub := range s.wanted {
		if sub.feed == f {
			sub.feed = nil
			s.unplace(sub)
		}
	}
}

// run places subscriptions on feeds until the deployment closes.
func (s *subscriber) run() {
	for {
		select {
		case <-s.pending:
		case <-s.d.ctx.Done():
			return
		}
		s.mu.Lock()
		subs, failed := s.unplaced, s.failed
		s.unplaced, s.failed = nil, false
		s.mu.Unlock()

		if failed {
			select {
			case <-time.After(replacePause):
			case <-s.d.ctx.Done():
				return
			}
		}
		s.place(subs, failed)
	}
}

func (s *subscriber) place(subs []*subscription, afterFailure bool) {
	ctx, cancel := context.WithTimeout(s.d.ctx, s.d.cfg.Timeout)
	defer cancel()
	session, err := s.d.connect(ctx)
	if err == nil && afterFailure {
		session.slots.forget()
	}
	for _, sub := range subs {
		var primary node
		switch {
		case err != nil: // the rest would fail too
		case session.sharded:
			primary, err = session.primary(ctx, sub.channel)
		default:
			primary, err = session.primary(ctx, "") // classic messages reach every node
		}
		s.mu.Lock()
		sub.unplaced = false
		switch {
		case len(sub.watchers) == 0:
		case err != nil:
			s.failed = true
			s.unplace(sub)
		default:
			sub.moveTo(s.feedOn(session, primary))
		}
		s.mu.Unlock()
	}
}

// feedOn returns the feed from primary, and starts it if need be. The caller holds mu.
func (s *subscriber) feedOn(session *session, primary node) *feed {
	f := s.feeds[primary.addr]
	if f == nil {
		f = &feed{subscriber: s, session: session, node: primary, pending: make(chan struct{}, 1)}
		s.feeds[primary.addr] = f
		s.workers.Go(f.run)
	}
	return f
}

// close waits for the goroutines, once the deployment's context has ended.
func (s *subscriber) close() {
	s.mu.Lock()
	s.started = true // so that none starts after the wait
	s.mu.Unlock()
	s.workers.Wait()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
