package link

import (
	"context"
	"maps"
	"slices"
	"strconv"
)

// everySlot is so many that the numbers below it have a key in every slot of a Cluster.
const everySlot = 110_000

// KeyAtEach returns a key for each primary, which starts with prefix. If prefix has a
// hash tag, it finds only the one primary that matters.
func (l *Link) KeyAtEach(ctx context.Context, prefix string) ([]string, error) {
	primaries, err := l.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	keys := map[string]string{l.Route(prefix): prefix}
	for i := 0; len(keys) < len(primaries) && i < 100*len(primaries); i++ {
		key := prefix + strconv.Itoa(i)
		keys[l.Route(key)] = key
	}
	return slices.Collect(maps.Values(keys)), nil
}

// Key returns some key that is routed to n, and reports false if n no longer serves any.
func (n *Node) Key() (key string, found bool) {
	for i := range everySlot {
		key = strconv.Itoa(i)
		if n.session.primary(key) == n {
			return key, true
		}
	}
	return "", false
}
