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
// scripts. Its listener hears "" for a change, but only after the key has been read again. Otherwise:
//
//  1. Redis tells of a change, and the listener looks at the lock.
//  2. The lock changes again. Nothing is tracked, so nothing is told.
//  3. The key is read, and the listener is left with the older state.
//
// So from each "" until it is next deaf, a listener misses no change. sweep.go cleans up after the reads.

const (
	// keyPause spaces the reads of a key that changes all the time. It is as long as the shortest
	// turn of a lock (see Words in docs/how-it-works.md).
	keyPause = 4 * time.Millisecond
	// routeCheck is how often the keys' primary is looked up again. If a key is absent when
	// its slot moves, the old primary says nothing.
	routeCheck = time.Second
	// untrackedPause is the wait before a server that will not track keys is asked again.
	untrackedPause = time.Minute
	// pttlAbsent is the PTTL of a key that is not there.
	pttlAbsent = -2
)

// errUntracked comes under RESP2, behind most proxies, and without the right to CLIENT TRACKING.
var errUntracked = errors.New("the server does not track keys")

// startTracking has the server track every key that the connection reads.
func (c *connection) startTracking() error {
	// A lent client's connections may be tracking already, but only the keys that they opt in to.
	// So tracking is turned off first.
	off := c.B().ClientTracking().Off().Build()
	on := c.B().ClientTracking().On().Build()
	replies := c.do(off, on)
	if err := link.Classify(replies[1].Error()); err != nil {
		if errs.Lasting(err) {
			return errUntracked
		}
		return err
	}
	c.adoptAbsentKeys()
	c.broken = c.SetOnInvalidations(c.invalidated)
	return nil
}

// trackKeys has Redis track the keys of subs, and then confirms that to their listeners.
// It returns an error if the connection failed.
func (f *feed) trackKeys(subs []*subscription) error {
	for batch := range slices.Chunk(subs, channelsPerTrip) {
		owed, keys := f.beginReading(batch)
		errorReplies, err := f.current.read(keys)
		if err != nil {
			return err
		}
		for _, sub := range owed {
			if errorReply := errorReplies[sub.channel]; errorReply != nil {
				f.locked(func() { sub.confirmed = false })
				f.retryAfterError(sub, errorReply)
				continue
			}
			// The listener is told even if the key has been dropped again since the read. A key that
			// changes all the time might otherwise never be found active.
			sub.tellActive()
		}
	}
	link.Sleep(f.link.Context(), keyPause)
	return nil
}

// beginReading returns those of subs that are owed a "", and the keys to read before they get it.
//
// It marks the subscriptions as confirmed and the keys as active before the reads are sent. To mark
// them afterwards could undo a drop that comes right behind the reply.
func (f *feed) beginReading(subs []*subscription) (owed []*subscription, keys []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, sub := range subs {
		if sub.feed != f || sub.confirmed {
			continue
		}
		sub.confirmed = true
		owed = append(owed, sub)
		if !f.current.channels[sub.channel] {
			f.current.channels[sub.channel] = true
			keys = append(keys, sub.channel)
		}
	}
	return owed, keys
}

// read reads keys, so that the server tracks them, and notes which are absent. It returns the
// server's error replies by key, or an error if the connection failed.
func (c *connection) read(keys []string) (errorReplies map[string]error, connErr error) {
	commands := make(rueidis.Commands, len(keys))
	for i, key := range keys {
		commands[i] = c.B().Pttl().Key(key).Build()
	}
	replies := c.do(commands...)

	errorReplies = map[string]error{}
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	for i, reply := range replies {
		key := keys[i]
		ttl, err := reply.AsInt64()
		switch {
		case reply.NonRedisError() != nil:
			c.absentKeys.add(key) // the read may have run, and found no key
			connErr = err
		case err != nil:
			errorReplies[key] = link.Classify(err)
		case ttl == pttlAbsent:
			c.absentKeys.add(key)
		}
	}
	return errorReplies, connErr
}

// invalidated is rueidis's hook for the keys that have changed, which the server no longer tracks.
//
// messages is nil for all keys. That comes after a flush, but also when the connection ends, so it
// does not show that the tracking entries of the absent keys have been freed.
func (c *connection) invalidated(messages []rueidis.RedisMessage) {
	var keys []string
	c.feed.mu.Lock()
	if messages == nil {
		keys = slices.Collect(maps.Keys(c.channels))
	}
	for _, message := range messages {
		key, _ := message.ToString()
		c.absentKeys.remove(key)
		// A sweep forgets the keys that have no listener, and drop would bring them back.
		if _, known := c.channels[key]; known {
			keys = append(keys, key)
		}
	}
	c.feed.mu.Unlock()
	for _, key := range keys {
		c.drop(key)
	}
}

// routeChecks returns a channel that yields every routeCheck, or nil if the feed needs no such checks.
func (f *feed) routeChecks() <-chan time.Time {
	if f.kind == Key && f.node.Traits().Cluster {
		return time.Tick(routeCheck)
	}
	return nil
}
