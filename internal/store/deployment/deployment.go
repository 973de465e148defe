// Package deployment is a store.Store on one standalone server, Sentinel group
// or Cluster. It joins a link, a sender and a feed.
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
	*sender.Sender
	link *link.Link
	feed *feed.Subscriber

	patrol *patrol

	holders store.Holders // zero until Serve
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
		// It believes the first sentinel that answers, and nothing that it offers sees past that.
		return nil, errs.Invalidf("a Sentinel client can lead to a primary that has been replaced; give Open a URL such as " +
			"redis://sentinel1:26379?master_set=NAME&addr=sentinel2:26379, and the client's settings in Config.ClientOption")
	}
	return On(link.New(client, cfg)), nil
}

// On returns a store that uses l, and closes it.
func On(l *link.Link) *Store {
	s := &Store{Sender: sender.New(l), link: l, feed: feed.New(l)}
	s.patrol = newPatrol(s)
	return s
}

// Subscribe implements store.Store.
func (s *Store) Subscribe(key string, channel store.Channel, waiter store.Waiter) (stop func()) {
	if channel == store.Redisson {
		hear := func(string) { waiter.Wake(0) }
		return s.feed.Subscribe(scripts.RedissonChannel(key), feed.Redisson, feed.Listener{Hear: hear, Deaf: waiter.Deaf})
	}
	hear := func(message string) { waiter.Wake(wire.Inherited(message)) }
	return s.feed.Subscribe(scripts.WakeChannel(key, s.link.Process), feed.Own, feed.Listener{Hear: hear, Deaf: waiter.Deaf})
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
	s.feed.Close()
	s.link.Close()
}
