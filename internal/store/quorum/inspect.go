package quorum

import (
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
)

// Ping implements store.Store. It succeeds if a majority replies, and no two of the URLs that
// reply lead to one server.
func (s *Store) Ping(ctx context.Context, key string) error {
	peers, heard, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) (*store.Peer, error) {
		return s.servers[i].Meet(ctx, key)
	})
	if err != nil {
		return err
	}
	ids := make([]string, len(s.servers))
	for i, peer := range peers {
		ids[heard[i]] = peer.ID()
	}
	return distinct(ids)
}

// Statuses implements store.Store. If no majority can be read, every key has that error.
func (s *Store) Statuses(ctx context.Context, keys []string, class store.Class) ([]store.Status, error) {
	ask := func(d *deployment.Store, ctx context.Context, keys []string) ([]store.Status, error) {
		return d.Statuses(ctx, keys, class)
	}
	statuses, _, err := s.read(ctx, s.everyone, keys, ask)
	if err != nil {
		for _, key := range keys {
			statuses = append(statuses, store.Status{Key: key, Err: err})
		}
	}
	return statuses, err
}

// A reader asks one server about keys, and returns a status for each, in their order.
type reader func(d *deployment.Store, ctx context.Context, keys []string) ([]store.Status, error)

// read asks the servers that have the given indexes about keys. It returns the quorum's status of
// each key, and the indexes of the servers that replied.
func (s *Store) read(ctx context.Context, indexes []int, keys []string, ask reader) (statuses []store.Status, heard []int, err error) {
	byServer, heard, err := survey(ctx, s, indexes, func(ctx context.Context, i int) ([]store.Status, error) {
		return ask(s.servers[i], ctx, keys)
	})
	if err != nil {
		return nil, nil, err
	}
	for k, key := range keys {
		var views []store.Status
		for _, ofServer := range byServer {
			views = append(views, ofServer[k])
		}
		statuses = append(statuses, s.agree(key, views))
	}
	return statuses, heard, nil
}

// agree merges the views that at least a majority of the servers have of a lock. The lock counts
// as held unless it is free on a majority, and then by the owner that most servers name.
func (n groupSize) agree(key string, views []store.Status) store.Status {
	ttls := make([]time.Duration, len(views))
	sharers := make([]int, len(views))
	waiting := make([]int, len(views))
	free := 0
	for i, view := range views {
		ttls[i] = view.TTL
		sharers[i] = view.Sharers
		waiting[i] = view.Waiting
		if view.Owner == "" {
			free++
		}
	}

	status := store.Status{Key: key}
	if free < n.majority() {
		status = commonestHeld(views)
		status.TTL = ofMajority(n, ttls)
	}
	if status.Sharers > 0 {
		// A share that lingers on a slow server must not count. So there are only as many sharers as
		// every server of some majority has, but at least the owner.
		slices.Sort(sharers)
		onMajority := sharers[len(views)-n.majority()]
		status.Sharers = max(onMajority, 1)
	}
	// The highest count would be too high: a winner may still have a place on the servers that refused it.
	status.Waiting = ofMajority(n, waiting)
	status.Partial = len(views) < int(n)
	// The status holds only until the first expiry on any server, which may change the majority.
	for _, view := range views {
		sooner := status.Stable == 0 || view.Stable < status.Stable
		if view.Stable > 0 && sooner {
			status.Stable = view.Stable
		}
	}
	return status
}

// commonestHeld returns a view that has the owner whom the most views name. At least one must name
// an owner.
func commonestHeld(views []store.Status) (best store.Status) {
	named := map[string]int{}
	for _, view := range views {
		if view.Owner == "" {
			continue
		}
		named[view.Owner]++
		if named[view.Owner] > named[best.Owner] {
			best = view
		}
	}
	return best
}

// Remove implements store.Store. A call that has broken anything is unfinished, and so is repeated:
// a renewal that had just been won may yet put the key back on a server that lacked it.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (sum store.Removal, err error) {
	removals, _, err := survey(ctx, s, s.everyone, func(ctx context.Context, i int) (store.Removal, error) {
		return s.servers[i].Remove(ctx, key, owner, all)
	})
	for _, r := range removals {
		sum.Found = sum.Found || r.Found
		sum.Fields = append(sum.Fields, r.Fields...)
		sum.Unfinished = sum.Unfinished || r.Unfinished || len(r.Fields) > 0
	}
	return sum, err
}
