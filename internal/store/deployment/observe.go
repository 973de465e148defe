package deployment

import (
	"context"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/sender"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// Statuses implements store.Observer.
func (s *Store) Statuses(ctx context.Context, keys []string) ([]store.Status, error) {
	codec, err := s.codec(ctx)
	if err != nil {
		return nil, err
	}
	perCall := 1
	if !codec.Cluster && codec.Peer.Kind == store.OneServer {
		perCall = sender.CallSize
	}
	batches := slices.Collect(slices.Chunk(keys, perCall))
	calls := make([]link.Call, len(batches))
	for i, batch := range batches {
		calls[i] = codec.Statuses(batch)
	}
	statuses := make([]store.Status, 0, len(keys))
	for i, result := range s.link.Run(ctx, calls) {
		found, err := wire.DecodeStatuses(batches[i], result)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, found...)
	}
	return statuses, nil
}

// Parties implements store.Observer.
func (s *Store) Parties(ctx context.Context, key string) ([]store.Party, error) {
	return wire.DecodeParties(s.call(ctx, func(c wire.Codec) link.Call { return c.Parties(key) }))
}

// Track implements store.Observer.
func (s *Store) Track(key string, hint func()) (stop func()) { return s.tracker.Track(key, hint) }
