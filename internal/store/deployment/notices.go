package deployment

import (
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/feed"
)

// Serve implements store.Store.
func (s *Store) Serve(holders store.Holders) {
	s.holders = holders
	s.link.Serve(holders)
}

// SubscribeToNotices implements store.Store.
func (s *Store) SubscribeToNotices() {
	// Each message is the key to ask about. While none can come, the patrol reads all held keys.
	listener := feed.Listener{Hear: s.holders.Notice, Deaf: s.patrol.setDeaf}
	s.feed.Subscribe(s.link.Process, feed.Notices, listener)
}

// Guard implements store.Store.
func (s *Store) Guard(key string) { s.patrol.guard(key) }

// Vanished implements store.Store.
func (s *Store) Vanished(key string) { s.link.Vanished(key) }
