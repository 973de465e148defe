package quorum

import (
	"context"
	"iter"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// List implements store.Store. It scans the servers side by side, and asks them
// all about the keys that any has shown. A server that fails or stalls is left
// out from then on, so that it is waited for only once.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Status, error] {
	return deployment.Pages(func() deployment.Pager {
		positions, scans := s.everyone, make([]deployment.Scan, len(s.servers))
		return func() (locks []store.Status, more bool, err error) {
			pages, heard, err := survey(ctx, s, positions, func(ctx context.Context, i int) ([]string, error) {
				return scans[i].Next(ctx, s.servers[i], prefix)
			})
			if err == nil {
				keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(pages...))))
				locks, positions, err = s.read(ctx, heard, keys, (*deployment.Store).Peek)
			}
			return locks, slices.ContainsFunc(heard, func(i int) bool { return !scans[i].Done() }), err
		}
	})
}
