package link

import (
	"context"
	"maps"
	"slices"
	"strconv"
)

// A call is routed by its key. So a call that is meant for a certain node, such as a ping or a
// SCAN, needs some key that the node serves. These functions find one by trying numbers.

const (
	// everySlot is so many that the numbers below it have a key in every slot of a Cluster.
	everySlot = 110_000
	// triesPerPrimary bounds the search of KeyAtEach, since a prefix with a hash tag never leaves its slot.
	triesPerPrimary = 100
)

// KeyAtEach returns a key for each primary, which starts with prefix. If prefix has a
// hash tag, it finds only the one primary that matters.
func (l *Link) KeyAtEach(ctx context.Context, prefix string) ([]string, error) {
	primaries, err := l.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	keyByAddr := map[string]string{l.Route(prefix): prefix}
	for i := range triesPerPrimary * len(primaries) {
		if len(keyByAddr) >= len(primaries) {
			break
		}
		key := prefix + strconv.Itoa(i)
		keyByAddr[l.Route(key)] = key
	}
	return slices.Collect(maps.Values(keyByAddr)), nil
}

// Key returns some key that is routed to n, and reports false if n no longer serves any.
// Unlike KeyAtEach it tries every slot, so it finds a node that has only one.
func (n *Node) Key() (key string, found bool) {
	for i := range everySlot {
		key = strconv.Itoa(i)
		if n.session.primary(key) == n {
			return key, true
		}
	}
	return "", false
}
