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

// Remove implements store.Store.
func (s *Store) Remove(ctx context.Context, key, owner string, all bool) (store.Removal, error) {
	return wire.DecodeRemove(s.call(ctx, func(c wire.Codec) link.Call { return c.Remove(key, owner, all) }))
}
