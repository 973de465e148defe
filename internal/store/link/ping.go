package link

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

// Ping checks that every primary would grant a lock, and returns one of them. It
// declares keys that start with key, and leaves nothing.
func (l *Link) Ping(ctx context.Context, key string) (peer *store.Peer, err error) {
	primaries, err := l.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	// If key has a hash tag, this finds only the one primary that matters.
	keys := map[string]string{l.Route(key): key}
	for i := 0; len(keys) < len(primaries) && i < 100*len(primaries); i++ {
		keys[l.Route(key+strconv.Itoa(i))] = key + strconv.Itoa(i)
	}
	b := &Batch{Keys: slices.Collect(maps.Values(keys)), ping: true}
	b.Encode = func(call *Call, names []int) {
		*call = Call{scripts.Ping, []string{b.Keys[names[0]]}, []string{strconv.Itoa(l.Replicas)}}
	}
	b.Receive = func(names []int, result Result) {
		failure := cmp.Or(result.Err, result.Unconfirmed)
		if route := l.Route(b.Keys[names[0]]); route != "" {
			failure = hint(failure, "at "+route)
		}
		peer, err = result.Peer, cmp.Or(err, failure)
	}
	if l.Replicas > 0 {
		b.Wrote = func([]int, Result) bool { return true }
	}
	l.Send(ctx, b)
	return peer, err
}
