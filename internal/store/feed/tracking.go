package feed

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/link"
)

// With CLIENT TRACKING, Redis tells a connection that has read a key of the next write, once.
// So a key is a channel that a read subscribes to and each change drops, at no cost to the
// scripts. Its watcher hears "" for a change, but only after the key has been read again. Otherwise:
//
//  1. Redis tells of a change, and the watcher looks at the lock.
//  2. The lock changes again. Nothing is tracked, so nothing is told.
//  3. The key is read, and the watcher is left with the older state.

const (
	// keyPause spaces the reads of a key that changes all the time. It is the shortest turn.
	keyPause = 4 * time.Millisecond
	// routeCheck is how often the keys' primary is looked up again. If a key is absent when
	// its slot moves, the old primary says nothing.
	routeCheck = time.Second
	// A server that will not track is seldom asked again.
	untrackedPause = time.Minute
)

// errUntracked comes under RESP2, behind most proxies, and without the right to CLIENT TRACKING.
var errUntracked = errors.New("the server does not track keys")

func (c *connection) track() (*connection, error) {
	// A lent client's connections may come tracking already, and only what they are told to.
	err := link.Classify(c.do(c.B().ClientTracking().Off().Build(), c.B().ClientTracking().On().Build())[1].Error())
	if err == nil {
		c.broken = c.SetOnInvalidations(c.invalidated)
		return c, nil
	}
	if c.Close(); errs.Lasting(err) {
		err = errUntracked
	}
	return nil, err
}

// invalidated takes nil for all keys, as after FLUSHALL.
func (c *connection) invalidated(messages []rueidis.RedisMessage) {
	var keys []string
	if messages == nil {
		c.feed.locked(func() { keys = slices.Collect(maps.Keys(c.channels)) })
	}
	for _, message := range messages {
		key, _ := message.ToString()
		keys = append(keys, key)
	}
	for _, key := range keys {
		c.drop(key)
	}
}

func (f *feed) routeChecks() <-chan time.Time {
	if f.kind == Key && f.node.Traits().Cluster {
		return time.Tick(routeCheck)
	}
	return nil
}
