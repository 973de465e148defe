// Package feed keeps a process's subscriptions alive on a few connections.
//
// It never unsubscribes: if the server refuses that, as it does while it is busy
// or cannot save, rueidis panics on a goroutine of its own. A channel that nobody
// watches stays subscribed, and is called stale. Stale channels are shed by
// replacing their connection.
package feed

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store/link"
)

// retryPause spaces the tries at subscriptions that have failed.
const retryPause = 100 * time.Millisecond

// A Kind says how a channel is subscribed to.
type Kind uint8

const (
	// Own is a channel for one name and this process.
	Own Kind = iota
	// Redisson is Redisson's channel for a name.
	Redisson
	// Notices is the process's one long-lived channel. It is never sharded, and
	// an ACL may deny it without a warning.
	Notices
)

// A Subscriber places each watched channel on a feed from the right primary.
type Subscriber struct {
	link    *link.Link
	timeout time.Duration
	logger  *slog.Logger

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	pending chan struct{} // signals that unplaced has grown
	denied  atomic.Bool   // and the log has been told

	mu       sync.Mutex // also guards the subscriptions and the feeds
	watched  map[string]*subscription
	unplaced []*subscription
	failed   atomic.Bool // since the last placing
	feeds    map[feedKey]*feed
}

type subscription struct {
	channel  string
	kind     Kind
	watchers []*watcher // "job" and "{job}" share Redisson's channel; replaced, never edited
	feed     *feed      // nil while it is unplaced, or if it was denied
	unplaced bool
}

type watcher struct {
	hear func(message string)
	told bool // that the subscription stands, and there has been no gap since
}

// New returns a subscriber that connects when it must. Close it before l.
func New(l *link.Link, timeout time.Duration, logger *slog.Logger) *Subscriber {
	s := &Subscriber{
		link: l, timeout: timeout, logger: logger,
		pending: make(chan struct{}, 1), watched: map[string]*subscription{}, feeds: map[feedKey]*feed{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.workers.Go(s.run)
	return s
}

// Watch calls hear with each message, and with "" once the subscription stands
// and after each gap in which a message may have been missed. A message may come
// twice, or just after stop. Neither Watch nor stop waits, and hear must not.
func (s *Subscriber) Watch(channel string, kind Kind, hear func(message string)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub, w := s.watched[channel], &watcher{hear: hear}
	if sub == nil {
		sub = &subscription{channel: channel, kind: kind}
		s.watched[channel] = sub
	}
	sub.watchers = append(slices.Clip(sub.watchers), w)
	if sub.feed != nil {
		sub.feed.add(sub)
	} else {
		s.unplace(sub)
	}
	return func() { s.unwatch(sub, w) }
}

// Close returns when the subscriber's goroutines have ended.
func (s *Subscriber) Close() {
	s.cancel()
	s.workers.Wait()
}

func (s *Subscriber) unwatch(sub *subscription, w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.watchers = slices.DeleteFunc(slices.Clone(sub.watchers), func(other *watcher) bool { return other == w })
	if len(sub.watchers) == 0 && s.watched[sub.channel] == sub {
		delete(s.watched, sub.channel)
		if sub.feed != nil {
			sub.feed.remove(sub)
		}
	}
}

func (s *Subscriber) deliver(channel, message string) {
	s.mu.Lock()
	var watchers []*watcher
	if sub := s.watched[channel]; sub != nil {
		watchers = sub.watchers
	}
	s.mu.Unlock()
	for _, w := range watchers {
		w.hear(message)
	}
}

// unplace has run find a feed for sub. The caller holds mu.
func (s *Subscriber) unplace(sub *subscription) {
	if !sub.unplaced {
		sub.unplaced, s.unplaced = true, append(s.unplaced, sub)
		signal(s.pending)
	}
}

// lose takes sub from a feed that no longer carries it. The caller holds mu.
func (s *Subscriber) lose(sub *subscription) {
	sub.feed.remove(sub)
	for _, w := range sub.watchers {
		w.told = false
	}
	s.failed.Store(true)
	s.unplace(sub)
}

// run places subscriptions on feeds until Close.
func (s *Subscriber) run() {
	for s.ctx.Err() == nil {
		select {
		case <-s.pending:
			if !s.failed.Swap(false) || link.Sleep(s.ctx, retryPause) {
				s.place()
			}
		case <-s.ctx.Done():
		}
	}
}

func (s *Subscriber) place() {
	s.mu.Lock()
	subs := s.unplaced
	s.unplaced = nil
	s.mu.Unlock()
	if len(subs) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	traits, err := s.link.Connect(ctx)
	for _, sub := range subs {
		var node *link.Node
		switch {
		case err != nil: // the rest would fail too
		case traits.Sharded && sub.kind != Notices:
			node, err = s.link.Primary(ctx, sub.channel)
		default: // classic messages reach every node
			node, err = s.link.Primary(ctx, "")
		}
		s.mu.Lock()
		sub.unplaced = false
		switch {
		case len(sub.watchers) == 0:
		case err != nil:
			s.failed.Store(true)
			s.unplace(sub)
		default:
			s.feedFor(node, traits, sub.kind).add(sub)
		}
		s.mu.Unlock()
	}
}

// feedFor starts the feed if need be. The caller holds mu.
func (s *Subscriber) feedFor(node *link.Node, traits link.Traits, kind Kind) *feed {
	key := feedKey{node.Addr, kind == Redisson}
	f := s.feeds[key]
	if f == nil {
		f = &feed{
			feedKey: key, subscriber: s, node: node, sharded: traits.Sharded,
			pending: make(chan struct{}, 1), subs: map[string]*subscription{},
		}
		s.feeds[key] = f
		s.workers.Go(f.run)
	}
	return f
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
