package deployment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// Statuses implements store.Store.
func (s *Store) Statuses(ctx context.Context, keys []string, class store.Class) ([]store.Status, error) {
	statuses := s.read(ctx, class, keys, wire.Reading{})
	return statuses, firstError(statuses)
}

// Peek is Statuses for keys that may be anything. All but our own locks count as free.
func (s *Store) Peek(ctx context.Context, keys []string) ([]store.Status, error) {
	statuses := s.read(ctx, store.Operating, keys, wire.Reading{Peek: true})
	var moving []string // the keys whose slot is moving
	var positions []int // where each of those is in statuses
	for i, status := range statuses {
		if link.SlotIsMoving(status.Err) {
			moving = append(moving, status.Key)
			positions = append(positions, i)
		} else if deniedKey(status.Err) {
			statuses[i].Err = nil
		}
	}
	// While a slot moves, Redis gives an error reply to a call if one of its keys is absent, and
	// most locks have no queue. So those locks are read again without their queues.
	again := s.read(ctx, store.Operating, moving, wire.Reading{Peek: true, NoQueue: true})
	for i, status := range again {
		statuses[positions[i]] = status
	}
	return statuses, firstError(statuses)
}

// read returns a status for each key, in order. A key that could not be read has the error in its status.
func (s *Store) read(ctx context.Context, class store.Class, keys []string, how wire.Reading) []store.Status {
	queries := make([]wire.Query, len(keys))
	for i, key := range keys {
		queries[i] = wire.Status(key, how)
	}
	statuses := make([]store.Status, len(keys))
	for i, result := range s.Ask(ctx, class, queries...) {
		statuses[i] = wire.DecodeStatus(keys[i], result)
	}
	return statuses
}

// firstError returns the first error in statuses, or nil. It adds the key to the error if there
// are several keys, and that one is to blame.
func firstError(statuses []store.Status) error {
	for _, status := range statuses {
		if len(statuses) > 1 && errors.Is(status.Err, errs.ErrInvalid) {
			return fmt.Errorf("%.100q: %w", status.Key, status.Err)
		}
		if status.Err != nil {
			return status.Err
		}
	}
	return nil
}

// deniedKey reports whether err is an ACL's denial of a key, and not of the command. SCAN shows
// such keys too, and they cannot be this user's locks.
func deniedKey(err error) bool {
	return err != nil && errs.Lasting(err) && strings.Contains(err.Error(), "permissions to access")
}

// Parties implements store.Store.
func (s *Store) Parties(ctx context.Context, key string) ([]store.Party, error) {
	results := s.Ask(ctx, store.Operating, wire.Parties(key))
	return wire.DecodeParties(results[0])
}

// Remove implements store.Store.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (store.Removal, error) {
	results := s.Ask(ctx, store.Operating, wire.Remove(key, owner, all))
	return wire.DecodeRemove(results[0])
}

// Ping implements store.Store. On a Cluster it asks every primary.
func (s *Store) Ping(ctx context.Context, key string) error {
	_, err := s.Meet(ctx, key)
	return err
}

// Meet is Ping, and also returns one of the primaries that answered.
func (s *Store) Meet(ctx context.Context, key string) (*store.Peer, error) {
	// A query is routed by its key, so it takes one key for each primary.
	keys, err := s.link.KeyAtEach(ctx, key)
	if err != nil {
		return nil, err
	}
	var pings []wire.Query
	for _, key := range keys {
		pings = append(pings, wire.Ping(key, s.link.Replicas))
	}
	results := s.Ask(ctx, store.Pinging, pings...)
	for i, result := range results {
		err := cmp.Or(result.Err, result.Unconfirmed)
		if err == nil {
			continue
		}
		if route := s.link.Route(keys[i]); route != "" {
			err = link.Hint(err, "at "+route)
		}
		return nil, err
	}
	return results[0].Peer, nil
}
