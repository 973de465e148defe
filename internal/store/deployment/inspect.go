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

// call runs one script past the sender's queue, so that an operator is answered
// under overload too.
func (s *Store) call(ctx context.Context, encode func(wire.Codec) link.Call) link.Result {
	codec, err := wire.Connect(ctx, s.link)
	if err != nil {
		return link.Result{Err: err}
	}
	return s.link.Run(ctx, encode(codec))
}

// Statuses implements store.Store.
func (s *Store) Statuses(ctx context.Context, keys []string) ([]store.Status, error) {
	return s.read(ctx, keys, wire.Reading{})
}

// Peek is Statuses for keys that may be anything. All but our own locks count as free.
func (s *Store) Peek(ctx context.Context, keys []string) ([]store.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, s.link.Timeout)
	defer cancel()
	return s.read(ctx, keys, wire.Reading{Peek: true})
}

// read makes as few script calls as the peer allows.
func (s *Store) read(ctx context.Context, keys []string, how wire.Reading) ([]store.Status, error) {
	codec, err := wire.Connect(ctx, s.link)
	if err != nil {
		return nil, err
	}
	pick := func(positions []int) (some []string) {
		for _, at := range positions {
			some = append(some, keys[at])
		}
		return some
	}
	statuses := make([]store.Status, len(keys))
	var moving []int
	s.link.Send(ctx, &link.Batch{
		Keys:   keys,
		Encode: func(call *link.Call, positions []int) { *call = codec.Status(pick(positions), how) },
		Receive: func(positions []int, result link.Result) {
			wire.DecodeStatus(pick(positions), result, func(i int, status store.Status, failure error) {
				switch statuses[positions[i]] = status; {
				case how.Peek && !how.NoQueue && link.SlotIsMoving(failure):
					moving = append(moving, positions[i])
				case len(keys) > 1 && errors.Is(failure, errs.ErrInvalid):
					err = cmp.Or(err, fmt.Errorf("%.100q: %w", status.Key, failure))
				case !how.Peek || !deniedKey(failure):
					err = cmp.Or(err, failure)
				}
			})
		},
	})
	if err != nil || moving == nil {
		return statuses, err
	}
	// While a slot moves, Redis refuses a call that names a key which is not there, as most queues are not.
	how.NoQueue = true
	again, err := s.read(ctx, pick(moving), how)
	for i, status := range again {
		statuses[moving[i]] = status
	}
	return statuses, err
}

// deniedKey reports whether the ACL refused a key and not the command. SCAN shows
// such keys too, and they cannot be this user's locks.
func deniedKey(err error) bool {
	return err != nil && errs.Lasting(err) && strings.Contains(err.Error(), "permissions to access")
}

// Parties implements store.Store.
func (s *Store) Parties(ctx context.Context, key string) ([]store.Party, error) {
	return wire.DecodeParties(s.call(ctx, func(c wire.Codec) link.Call { return c.Parties(key) }))
}

// Remove implements store.Store.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (store.Removal, error) {
	return wire.DecodeRemove(s.call(ctx, func(c wire.Codec) link.Call { return c.Remove(key, owner, all) }))
}
