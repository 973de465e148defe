package quorum

import (
	"context"
	"slices"
	"sync"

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

// Track implements store.Store. A key is tracked only if it is on every server, since
// any of them may get the write that makes a majority.
func (s *Store) Track(key string, hint func(tracked bool)) (stop func()) {
	var mu sync.Mutex // held during hint, so that the last one tells the truth
	tracking := make([]bool, len(s.servers))
	return s.onEach(func(d *deployment.Store) func() {
		position := slices.Index(s.servers, d)
		return d.Track(key, func(tracked bool) {
			mu.Lock()
			defer mu.Unlock()
			tracking[position] = tracked
			hint(!slices.Contains(tracking, false))
		})
	})
}

// Route implements store.Store. All keys are on the same servers.
func (s *Store) Route(string) string { return "" }
