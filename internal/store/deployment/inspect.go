package deployment

import (
	"context"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

func (s *Store) codec(ctx context.Context) (wire.Codec, error) {
	traits, err := s.link.Connect(ctx)
	return wire.Codec{Process: s.cfg.Process, Traits: traits}, err
}

// call runs one script past the sender's queue, so that an operator is answered
// under overload too.
func (s *Store) call(ctx context.Context, encode func(wire.Codec) link.Call) link.Result {
	codec, err := s.codec(ctx)
	if err != nil {
		return link.Result{Err: err}
	}
	return s.link.Run(ctx, encode(codec))
}

// Status implements store.Store.
func (s *Store) Status(ctx context.Context, key string) (store.Status, error) {
	return wire.DecodeStatus(key, s.call(ctx, func(c wire.Codec) link.Call { return c.Status(key) }))
}

// Remove implements store.Store. It always names an owner, so that a late or
// repeated command cannot remove the next holder.
func (s *Store) Remove(ctx context.Context, key, owner string) (fields []string, err error) {
	all := owner == ""
	if all {
		seen, err := s.Status(ctx, key)
		if seen.Owner == "" {
			return nil, err
		}
		owner = seen.Owner
	}
	if fields, err = s.Erase(ctx, key, owner, all); len(fields) > 0 {
		s.Tell(ctx, key, fields)
	}
	return fields, err
}

// Erase removes owner, or with all the whole lock, if owner still holds it. It tells nobody.
func (s *Store) Erase(ctx context.Context, key, owner string, all bool) (fields []string, err error) {
	return wire.DecodeRemove(s.call(ctx, func(c wire.Codec) link.Call { return c.Remove(key, owner, all) }))
}

// Tell sends a notice to the processes of fields. If that fails, they learn at
// their next renewal.
func (s *Store) Tell(ctx context.Context, key string, fields []string) {
	s.call(ctx, func(c wire.Codec) link.Call { return c.Tell(key, fields) })
}
