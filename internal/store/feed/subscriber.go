package feed

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store/link"
)

// A Kind says how a channel is subscribed to.
type Kind uint8

const (
	// Own is a channel for one name and this process.
	Own Kind = iota
	// Redisson is Redisson's channel for a name.
	Redisson
	// Key is a key that is taken for a channel: see tracking.go.
	Key
	// Notices is the process's one long-lived channel. It is never sharded.
	Notices
)

// A Subscriber places each watcher on a feed from the right primary.
type Subscriber struct {
	link   *link.Link
	denied atomic.Bool // and the log has been told

	mu      sync.Mutex // also guards the watchers and the feeds
	feeds   map[feedKey]*feed
	lingers map[feedKey]*linger

	absentKeys map[string]*absentKeys // by route, for each primary that has tracked keys
	closing    bool                   // Close waits for the sweeps
	progress   chan struct{}          // signals that a sweep has got further, or has ended
}

// A Listener is told what happens on a channel. Its functions must not wait, and may be
// called just after it has stopped listening.
type Listener struct {
	// Hear is called with each message, and with "" once the subscription stands and after
	// each gap in which a message may have been missed. A message may come twice.
	Hear func(message string)
	// Deaf, if it is set, is called with true when the subscription has been refused or has
	// broken, and with false when it stands after that.
	Deaf func(deaf bool)
}

// New returns a subscriber that connects when it must, until l is closed.
func New(l *link.Link) *Subscriber {
	return &Subscriber{
		link: l, feeds: map[feedKey]*feed{}, lingers: map[feedKey]*linger{},
		absentKeys: map[string]*absentKeys{}, progress: make(chan struct{}, 1),
	}
}

// Watch subscribes to a channel, and keeps trying if that fails. Neither Subscribe nor stop waits.
func (s *Subscriber) Subscribe(channel string, kind Kind, listener Listener) (stop func()) {
	sub := &subscription{Listener: listener, channel: channel, kind: kind}
	s.locked(func() { s.assign(sub) })
	return func() { s.locked(sub.leave) }
}

func (s *Subscriber) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// place moves sub to the feed that should carry its channel, as far as the link knows.
// The caller holds mu.
func (s *Subscriber) assign(sub *subscription) {
	sub.leave()
	key := feedKey{s.link.Route(sub.channel), sub.kind}
	if sub.kind == Notices {
		key.kind = Own
	}
	f := s.feedFor(key, sub.channel)
	if sub.kind != Notices && f.idle() {
		f.linger.resume(time.Now())
	}
	sub.feed = f
	sub.confirmed = false
	f.subs[sub.channel] = append(slices.Clip(f.subs[sub.channel]), sub)
	f.review(sub)
}

// feedFor returns a feed, which it starts if it must, on the primary of channel. The caller holds mu.
func (s *Subscriber) feedFor(key feedKey, channel string) *feed {
	f := s.feeds[key]
	if f == nil {
		f = &feed{feedKey: key, Subscriber: s, pending: make(chan struct{}, 1), subs: map[string][]*subscription{}}
		f.linger = s.lingerFor(key)
		s.feeds[key] = f
		s.link.Go(func() { f.run(channel) })
	}
	return f
}
