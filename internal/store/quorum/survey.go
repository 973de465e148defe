package quorum

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// survey puts a question to the servers at some positions, and returns the
// answers of all that are not stalled, by position. It fails without a majority.
func survey[T any](ctx context.Context, s *Store, positions []int, ask func(ctx context.Context, position int) (T, error)) (map[int]T, error) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		position int
		value    T
		err      error
	}
	inbox := make(chan answer, len(positions)) // so that a late one is simply left
	for _, i := range positions {
		end := s.beginCall(i)
		go func() {
			value, err := ask(ctx, i)
			end(err)
			inbox <- answer{i, value, err}
		}()
	}

	answers, silent := map[int]T{}, slices.Clone(positions)
	var failures []failure
	for len(silent) > 0 && len(answers)+len(silent) >= s.majority() && ctx.Err() == nil {
		var stalled <-chan time.Time
		if len(answers) >= s.majority() && len(inbox) == 0 {
			patience := s.missCalls(silent)
			if deadline, ok := ctx.Deadline(); ok {
				// However slow the rest have been, the caller needs time for more surveys.
				patience = min(patience, deadline.Sub(began)/4-time.Since(began))
			}
			if patience <= 0 {
				break
			}
			stalled = time.After(patience)
		}
		select {
		case a := <-inbox:
			silent = slices.DeleteFunc(silent, func(i int) bool { return i == a.position })
			if a.err == nil {
				answers[a.position] = a.value
			} else {
				failures = append(failures, failure{s.members[a.position].Name, a.err})
			}
		case <-stalled:
		case <-ctx.Done():
		}
	}
	if len(answers) < s.majority() {
		return nil, s.shortfall(failures)
	}
	return answers, nil
}

// beginCall makes a survey's call count for the server's pulse.
func (s *Store) beginCall(position int) (end func(error)) {
	m, sent := s.members[position], time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	m.begin()
	return func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if m.end(); err == nil { // an error may be only that the survey has left
			m.heard(sent, time.Now(), nil)
		}
	}
}

func (s *Store) missCalls(positions []int) (patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range positions {
		patience = max(patience, s.members[i].miss(time.Now()))
	}
	return patience
}

func (s *Store) everyone() (positions []int) {
	for i := range s.servers {
		positions = append(positions, i)
	}
	return positions
}

func answered[T any](answers map[int]T) []int { return slices.Sorted(maps.Keys(answers)) }

func (s *Store) look(ctx context.Context, key string) (map[int]store.Status, error) {
	return survey(ctx, s, s.everyone(), func(ctx context.Context, i int) (store.Status, error) { return s.servers[i].Status(ctx, key) })
}

// Status implements store.Store.
func (s *Store) Status(ctx context.Context, key string) (store.Status, error) {
	seen, err := s.look(ctx, key)
	if err != nil {
		return store.Status{}, err
	}
	return s.agree(key, inOrder(seen)), nil
}

func inOrder(seen map[int]store.Status) (views []store.Status) {
	for _, i := range answered(seen) {
		views = append(views, seen[i])
	}
	return views
}

// agree merges a majority's views of a lock. It counts as locked unless a
// majority is free, and then by the owner that most servers name.
func (e electorate) agree(key string, views []store.Status) store.Status {
	status, votes := store.Status{Key: key}, map[string]int{}
	ttls, sharers, waiting := make([]time.Duration, len(views)), make([]int, len(views)), make([]int, len(views))
	for i, view := range views {
		votes[view.Owner]++
		ttls[i], sharers[i], waiting[i] = view.TTL, view.Sharers, view.Waiting
		if view.Owner != "" && (status.Owner == "" || votes[view.Owner] > votes[status.Owner]) {
			status = view
		}
	}
	if status.Sharers > 0 {
		status.Sharers = max(ofMajority(e, sharers), 1)
	}
	if status.TTL = ofMajority(e, ttls); votes[""] >= e.majority() {
		status = store.Status{Key: key}
	}
	status.Waiting = ofMajority(e, waiting) // a winner may still have a place on the servers that refused it
	return status
}

// Remove implements store.Store. A round that broke anything is unfinished, since a
// renewal that had just been won may put the key back on a server that lacked it.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (sum store.Removal, err error) {
	removals, err := survey(ctx, s, s.everyone(), func(ctx context.Context, i int) (store.Removal, error) {
		return s.servers[i].Remove(ctx, key, owner, all)
	})
	for _, r := range removals {
		sum.Found, sum.Fields = sum.Found || r.Found, append(sum.Fields, r.Fields...)
		sum.Unfinished = sum.Unfinished || r.Unfinished || len(r.Fields) > 0
	}
	return sum, err
}
