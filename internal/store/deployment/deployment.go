// Package deployment is a store.Store on one standalone server, Sentinel group
// or Cluster. It joins a link, which has the connections, a sender, which carries the calls, and
// a feed, which carries the subscriptions.
//
// Start at deployment.go. A lock's own requests go straight to the sender, which a Store embeds.
//
//	deployment.go  Opening and closing a Store, and its subscriptions for names
//	notices.go     How holders hear that they may have lost a lock
//	patrol.go      Which held keys are gone over, and when, where no message would tell of a loss
//	round.go       One such round on one primary
//	inspect.go     An operator's calls: statuses, parties, removals and pings
//	list.go        Listing the held locks
package deployment

import (
	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/address"
	"github.com/actorlock/actorlock/internal/store/feed"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/sender"
	"github.com/actorlock/actorlock/internal/store/wire"
	"github.com/actorlock/actorlock/scripts"
)

// A Store implements store.Store.
type Store struct {
	// Sender carries every call that a caller can cause.
	*sender.Sender
	// link has the connections. Closing it ends the goroutines of all the other parts.
	link *link.Link
	// feed keeps the subscriptions alive.
	feed *feed.Subscriber
	// patrol finds the lost locks of which no message will tell. It is never nil.
	patrol *patrol
	// holders lists the held keys and takes their notices. It is zero until Serve sets it.
	holders store.Holders
}

var _ store.Store = (*Store)(nil)

// Open returns a store for the servers at url. It connects on first use.
func Open(url string, cfg link.Config) (*Store, error) {
	opt, err := address.Parse(url)
	if err != nil {
		return nil, err
	}
	return On(link.Open(opt, cfg)), nil
}

// New returns a store that uses client, and leaves it open.
func New(client rueidis.Client, cfg link.Config) (*Store, error) {
	if client == nil {
		return nil, errs.Invalidf("the client is nil")
	}
	if client.Mode() == rueidis.ClientModeSentinel {
		// Such a client believes the first sentinel that answers, and offers no way to ask the others.
		return nil, errs.Invalidf("a Sentinel client can lead to a primary that has been replaced; " +
			"give Open a URL such as redis://sentinel1:26379?master_set=NAME&addr=sentinel2:26379, " +
			"and the client's settings in Config.ClientOption")
	}
	return On(link.New(client, cfg)), nil
}

// On returns a store that uses l. Closing the store closes l.
func On(l *link.Link) *Store {
	s := &Store{Sender: sender.New(l), link: l, feed: feed.New(l)}
	s.patrol = newPatrol(s)
	return s
}

// Subscribe implements store.Store.
func (s *Store) Subscribe(key string, channel store.Channel, waiter store.Waiter) (stop func()) {
	listener := feed.Listener{Deaf: waiter.Deaf}
	if channel == store.Redisson {
		// Redisson's message says only that the lock was released, and leaves no inheritance.
		listener.Hear = func(string) { waiter.Wake(0) }
		return s.feed.Subscribe(scripts.RedissonChannel(key), feed.Redisson, listener)
	}
	listener.Hear = func(message string) { waiter.Wake(wire.Inherited(message)) }
	return s.feed.Subscribe(scripts.WakeChannel(key, s.link.Process), feed.Own, listener)
}

// Track implements store.Store.
func (s *Store) Track(key string, hint func(tracked bool)) (stop func()) {
	return s.feed.Subscribe(key, feed.Key, feed.Listener{
		Hear: func(string) { hint(true) },
		Deaf: func(deaf bool) {
			if deaf {
				hint(false)
			}
		},
	})
}

// Route implements store.Store.
func (s *Store) Route(key string) string { return s.link.Route(key) }

// Close implements store.Store.
func (s *Store) Close() {
	s.feed.Close() // first, since its last sweep needs the link
	s.link.Close()
}
