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
	// Key is a key whose changes are heard as if it were a channel: see tracking.go.
	Key
	// Notices is the process's one long-lived channel. It is never sharded.
	Notices
)

// A Subscriber assigns each subscription to a feed from the right primary.
type Subscriber struct {
	// link makes the connections and runs the feeds, which end when it is closed.
	link *link.Link
	// warnedOfDenial says that the log has been told of a denied subscription. It is told only once.
	warnedOfDenial atomic.Bool
	// progress signals to Close that a sweep has got further, or that a feed of keys has ended.
	// It holds one signal, and nobody waits to send.
	progress chan struct{}

	// mu guards the fields below, and those of the feeds and subscriptions that say so.
	mu sync.Mutex
	// feeds has the feeds that have been started and have not ended.
	feeds map[feedKey]*feed
	// lingers has the linger of each feed, and of feeds that have ended lately.
	lingers map[feedKey]*linger
	// absentKeys has, by route, the keys that may need a sweep on each primary that has tracked some.
	absentKeys map[string]*absentKeys
	// closing says that Close has been called, so that idle feeds of keys sweep and end at once.
	closing bool
}

// A Listener is told what happens on a channel. Its functions must not wait, and may be
// called just after it has stopped listening.
type Listener struct {
	// Hear is called with each message. It is also called with "" once the channel is active, and
	// after each gap in which a message may have been missed. A message may come twice.
	Hear func(message string)
	// Deaf, if it is set, is called with true when the subscription has failed or has broken, and
	// with false when the channel is active again.
	Deaf func(deaf bool)
}

// New returns a subscriber that connects when it must, until l is closed.
func New(l *link.Link) *Subscriber {
	return &Subscriber{
		link:       l,
		progress:   make(chan struct{}, 1),
		feeds:      map[feedKey]*feed{},
		lingers:    map[feedKey]*linger{},
		absentKeys: map[string]*absentKeys{},
	}
}

// Subscribe subscribes to a channel, and keeps trying if that fails. Neither Subscribe nor stop waits.
func (s *Subscriber) Subscribe(channel string, kind Kind, listener Listener) (stop func()) {
	sub := &subscription{Listener: listener, channel: channel, kind: kind}
	s.locked(func() { s.assign(sub) })
	return func() { s.locked(sub.leave) }
}

// locked runs f with mu held.
func (s *Subscriber) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// assign moves sub to the feed that should carry its channel, as far as the link knows.
// The caller holds mu.
func (s *Subscriber) assign(sub *subscription) {
	sub.leave()
	key := feedKey{route: s.link.Route(sub.channel), kind: sub.kind}
	if sub.kind == Notices {
		key.kind = Own
	}
	f := s.feedFor(key, sub.channel)
	if sub.kind != Notices && f.idle() {
		f.linger.resume(time.Now())
	}
	sub.feed = f
	sub.confirmed = false
	// Clip makes append copy the slice, which others may be reading without mu.
	f.subs[sub.channel] = append(slices.Clip(f.subs[sub.channel]), sub)
	f.review(sub)
}

// feedFor returns the feed for key. If there is none, it starts one on the primary of channel.
// The caller holds mu.
func (s *Subscriber) feedFor(key feedKey, channel string) *feed {
	if f := s.feeds[key]; f != nil {
		return f
	}
	f := &feed{
		feedKey:    key,
		Subscriber: s,
		changed:    make(chan struct{}, 1),
		subs:       map[string][]*subscription{},
		linger:     s.lingerFor(key),
	}
	s.feeds[key] = f
	s.link.Go(func() { f.run(channel) })
	return f
}
