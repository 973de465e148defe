package quorum

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// A page is one server's step in a scan.
type page struct {
	keys []string
	next deployment.Cursor
}

// List implements store.Store. It scans the servers side by side, and asks them
// all about the keys that any has shown. A server that fails or stalls is left
// out from then on, so that it is waited for only once.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Status, error] {
	return deployment.Pages(func() deployment.Pager {
		positions, last := s.everyone, map[int]page{}
		return func() (locks []store.Status, more bool, err error) {
			from := last // a stalled call may read it later
			last, err = surveySome(ctx, s, positions, func(ctx context.Context, i int) (p page, err error) {
				p.keys, p.next, err = s.servers[i].Scan(ctx, prefix, from[i].next)
				return p, err
			})
			if err != nil {
				return nil, false, err
			}
			var keys []string
			for _, p := range last {
				keys, more = append(keys, p.keys...), more || !p.next.Done()
			}
			slices.Sort(keys)
			locks, positions, err = s.read(ctx, slices.Collect(maps.Keys(last)), slices.Compact(keys), (*deployment.Store).Peek)
			return locks, more, err
		}
	})
}
