package link

import (
	"cmp"
	"context"
	"strconv"

	"github.com/actorlock/actorlock/scripts"
)

// Ping checks that every primary would grant a lock, and leaves nothing. It
// declares keys that start with key.
func (l *Link) Ping(ctx context.Context, key string) error {
	primaries, err := l.Primaries(ctx)
	if err != nil {
		return err
	}
	// If key has a hash tag, this finds only the one primary that matters.
	keys := map[string]string{l.Route(key): key}
	for i := 0; len(keys) < len(primaries) && i < 100*len(primaries); i++ {
		other := key + strconv.Itoa(i)
		keys[l.Route(other)] = other
	}
	for route, key := range keys {
		if err := l.ping(ctx, key); err != nil && route != "" {
			return hint(err, "at "+route)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) ping(ctx context.Context, key string) error {
	call := Call{Script: scripts.Ping, Keys: []string{key}}
	var wrote func([]int, Result) bool
	if l.cfg.Replicas > 0 {
		call.Args, wrote = []string{"write"}, func([]int, Result) bool { return true }
	}
	result := l.run(ctx, []Call{call}, wrote)[0]
	return cmp.Or(result.Err, result.Unconfirmed)
}
