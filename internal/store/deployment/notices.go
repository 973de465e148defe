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
	s.feed.Subscribe(s.link.Process, feed.Notices, feed.Listener{Hear: s.holders.Notice, Deaf: s.patrol.setDeaf})
}

// Guard implements store.Store.
func (s *Store) Guard(key string) { s.patrol.guard(key) }

// Vanished implements store.Store.
func (s *Store) Vanished(key string) { s.link.Vanished(key) }
