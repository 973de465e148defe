package deployment

import (
	"cmp"
	"context"

	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// callEach is call for many keys, in as few script calls as the peer allows. receive
// gets the keys of each, with their positions. It returns the first error of receive.
func (s *Store) callEach(ctx context.Context, keys []string, encode func(wire.Codec, []string) link.Call,
	receive func(positions []int, some []string, result link.Result) error,
) error {
	codec, err := s.codec(ctx)
	if err != nil {
		return err
	}
	pick := func(positions []int) []string {
		some := make([]string, len(positions))
		for i, at := range positions {
			some[i] = keys[at]
		}
		return some
	}
	s.link.Send(ctx, &link.Batch{
		Keys:   keys,
		Encode: func(call *link.Call, positions []int) { *call = encode(codec, pick(positions)) },
		Receive: func(positions []int, result link.Result) {
			err = cmp.Or(err, receive(positions, pick(positions), result))
		},
	})
	return err
}
