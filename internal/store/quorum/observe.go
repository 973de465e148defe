package quorum

import (
	"context"
	"slices"
	"sync"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// Parties implements store.Store. It returns the holder that a status would name, and besides it
// the parties that a majority knows. What only a minority has is left over from a split vote, or
// is a winner's place on the servers that refused it.
func (s *Store) Parties(ctx context.Context, key string) (parties []store.Party, err error) {
	byServer, _, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) ([]store.Party, error) {
		return s.servers[i].Parties(ctx, key)
	})
	if err != nil {
		return nil, err
	}
	var views []store.Status
	// mentions has what the servers say of each party, by its Owner. A waiter's Owner is never the
	// same as a holder's, so the two kinds do not mix.
	mentions := map[string][]store.Party{}
	for _, ofServer := range byServer {
		views = append(views, store.Status{Owner: oldestHolder(ofServer)})
		for _, p := range ofServer {
			mentions[p.Owner] = append(mentions[p.Owner], p)
		}
	}
	holder := s.agree(key, views).Owner
	for owner, each := range mentions {
		if owner == holder || len(each) >= s.majority() {
			// The servers may disagree on when a waiter joined. The latest time is the one that counts.
			latest := slices.MaxFunc(each, store.Party.Compare)
			parties = append(parties, latest)
		}
	}
	slices.SortFunc(parties, store.Party.Compare)
	return parties, nil
}

// oldestHolder returns the Owner of the first holder among one server's parties, or "" if there is none.
func oldestHolder(parties []store.Party) string {
	for _, p := range parties {
		if p.Holds && p.Owner != "" {
			return p.Owner
		}
	}
	return ""
}

// Track implements store.Store. A key counts as tracked only while every server tracks it, since
// any of them may get the write that makes a majority.
func (s *Store) Track(key string, hint func(tracked bool)) (stop func()) {
	// mu guards tracking. It is held while hint runs, so that the last hint tells the latest state.
	var mu sync.Mutex
	tracking := make([]bool, len(s.servers))
	return s.onEach(func(d *deployment.Store) func() {
		index := slices.Index(s.servers, d)
		return d.Track(key, func(tracked bool) {
			mu.Lock()
			defer mu.Unlock()
			tracking[index] = tracked
			trackedByAll := !slices.Contains(tracking, false)
			hint(trackedByAll)
		})
	})
}

// Route implements store.Store. All keys are on the same servers.
func (s *Store) Route(string) string { return "" }
