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
	return deployment.Pages(func() deployment.Pager { return s.pager(ctx, prefix) })
}

// pager begins a scan on every server, and returns the function that reads the next page of all.
func (s *Store) pager(ctx context.Context, prefix string) deployment.Pager {
	scans := make([]deployment.Scan, len(s.servers))
	nextKeys := func(ctx context.Context, i int) ([]string, error) {
		return scans[i].Next(ctx, s.servers[i], prefix)
	}
	unfinished := func(i int) bool { return !scans[i].Done() }

	// remaining has the indexes of the servers that have not been left out.
	remaining := s.everyone
	return func() (locks []store.Status, more bool, err error) {
		pages, heard, err := survey(ctx, s, remaining, nextKeys)
		if err != nil {
			return nil, false, err
		}
		keys := slices.Concat(pages...)
		slices.Sort(keys)
		keys = slices.Compact(keys)
		locks, remaining, err = s.read(ctx, heard, keys, (*deployment.Store).Peek)
		more = slices.ContainsFunc(heard, unfinished)
		return locks, more, err
	}
}
