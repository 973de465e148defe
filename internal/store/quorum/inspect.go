package quorum

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// Ping implements store.Store. It succeeds if a majority answers, and no server twice.
func (s *Store) Ping(ctx context.Context, key string) error {
	peers, heard, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) (*store.Peer, error) { return s.servers[i].Meet(ctx, key) })
	runs := make([]string, len(s.servers))
	for i, peer := range peers {
		runs[heard[i]] = peer.ID()
	}
	return cmp.Or(err, distinct(runs))
}

// Statuses implements store.Store.
func (s *Store) Statuses(ctx context.Context, keys []string, class store.Class) ([]store.Status, error) {
	statuses, _, err := s.read(ctx, s.everyone, keys, func(d *deployment.Store, ctx context.Context, keys []string) ([]store.Status, error) {
		return d.Statuses(ctx, keys, class)
	})
	if err != nil {
		for _, key := range keys {
			statuses = append(statuses, store.Status{Key: key, Err: err})
		}
	}
	return statuses, err
}

// A reader asks one server about keys.
type reader func(d *deployment.Store, ctx context.Context, keys []string) ([]store.Status, error)

// read returns the status of each of keys, and those of positions that answered.
func (s *Store) read(ctx context.Context, positions []int, keys []string, ask reader) (statuses []store.Status, heard []int, err error) {
	found, heard, err := survey(ctx, s, positions, func(ctx context.Context, i int) ([]store.Status, error) { return ask(s.servers[i], ctx, keys) })
	if err != nil {
		return nil, nil, err
	}
	for k, key := range keys {
		var views []store.Status
		for _, server := range found {
			views = append(views, server[k])
		}
		statuses = append(statuses, s.agree(key, views))
	}
	return statuses, heard, nil
}

// agree merges a majority's views of a lock. It counts as locked unless a
// majority is free, and then by the owner that most servers name.
func (n groupSize) agree(key string, views []store.Status) store.Status {
	status, votes := store.Status{Key: key}, map[string]int{}
	ttls, sharers, waiting := make([]time.Duration, len(views)), make([]int, len(views)), make([]int, len(views))
	for i, view := range views {
		votes[view.Owner]++
		ttls[i], sharers[i], waiting[i] = view.TTL, view.Sharers, view.Waiting
		if view.Owner != "" && (status.Owner == "" || votes[view.Owner] > votes[status.Owner]) {
			status = view
		}
	}
	// Only as many as a majority has, so a share that lingers on a slow server does not count.
	if slices.Sort(sharers); status.Sharers > 0 {
		status.Sharers = max(sharers[len(views)-n.majority()], 1)
	}
	if status.TTL = ofMajority(n, ttls); votes[""] >= n.majority() {
		status = store.Status{Key: key}
	}
	status.Waiting = ofMajority(n, waiting) // a winner may still have a place on the servers that refused it
	status.Partial = len(views) < int(n)
	for _, view := range views { // an expiry on any server may change the majority
		if view.Stable > 0 {
			status.Stable = min(cmp.Or(status.Stable, view.Stable), view.Stable)
		}
	}
	return status
}

// Remove implements store.Store. A round that broke anything is unfinished, since a
// renewal that had just been won may put the key back on a server that lacked it.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (sum store.Removal, err error) {
	removals, _, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) (store.Removal, error) {
		return s.servers[i].Remove(ctx, key, owner, all)
	})
	for _, r := range removals {
		sum.Found, sum.Fields = sum.Found || r.Found, append(sum.Fields, r.Fields...)
		sum.Unfinished = sum.Unfinished || r.Unfinished || len(r.Fields) > 0
	}
	return sum, err
}
