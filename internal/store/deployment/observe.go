package deployment

import (
	"context"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// Statuses implements store.Observer.
func (s *Store) Statuses(ctx context.Context, keys []string) ([]store.Status, error) {
	statuses := make([]store.Status, len(keys))
	err := s.callEach(ctx, keys, wire.Codec.Statuses, func(names []int, some []string, result link.Result) error {
		found, err := wire.DecodeStatuses(some, result)
		for i, status := range found {
			statuses[names[i]] = status
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return statuses, nil
}

// Parties implements store.Observer.
func (s *Store) Parties(ctx context.Context, key string) ([]store.Party, error) {
	return wire.DecodeParties(s.call(ctx, func(c wire.Codec) link.Call { return c.Parties(key) }))
}

// Track implements store.Observer.
func (s *Store) Track(key string, hint func()) (stop func()) { return s.tracker.Track(key, hint) }
