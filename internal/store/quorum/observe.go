package quorum

import (
	"context"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// Parties implements store.Store. It names the holder that Status would, and
// besides it those whom a majority knows. What a minority has is debris: of a
// split vote, or of a winner's place on the servers that refused it.
func (s *Store) Parties(ctx context.Context, key string) (parties []store.Party, err error) {
	seen, _, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) ([]store.Party, error) {
		return s.servers[i].Parties(ctx, key)
	})
	if err != nil {
		return nil, err
	}
	var oldest []store.Status
	mentions := map[string][]store.Party{} // by owner, which for a waiter is never a holder's
	for i := range seen {
		var view store.Status
		for _, p := range seen[i] {
			if p.Holds && view.Owner == "" {
				view.Owner = p.Owner
			}
			mentions[p.Owner] = append(mentions[p.Owner], p)
		}
		oldest = append(oldest, view)
	}
	holder := s.agree(key, oldest).Owner
	for owner, each := range mentions {
		if owner == holder || len(each) >= s.majority() {
			parties = append(parties, slices.MaxFunc(each, store.Party.Compare))
		}
	}
	slices.SortFunc(parties, store.Party.Compare)
	return parties, nil
}

// Track implements store.Store.
func (s *Store) Track(key string, hint func()) (stop func()) {
	return s.onEach(func(d *deployment.Store) func() { return d.Track(key, hint) })
}
