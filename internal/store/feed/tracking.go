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
//
// So from each "" until it is next deaf, a watcher misses no change. litter.go cleans up after the reads.

const (
	// keyPause spaces the reads of a key that changes all the time. It is the shortest turn.
	keyPause = 4 * time.Millisecond
	// routeCheck is how often the keys' primary is looked up again. If a key is absent when
	// its slot moves, the old primary says nothing.
	routeCheck = time.Second
	// A server that will not track is seldom asked again.
	untrackedPause = time.Minute
	// absent is the PTTL of a key that is not there.
	pttlAbsent = -2
)

// errUntracked comes under RESP2, behind most proxies, and without the right to CLIENT TRACKING.
var errUntracked = errors.New("the server does not track keys")

func (c *connection) track() (*connection, error) {
	// A lent client's connections may come tracking already, and only what they are told to.
	err := link.Classify(c.do(c.B().ClientTracking().Off().Build(), c.B().ClientTracking().On().Build())[1].Error())
	if err == nil {
		c.adoptAbsentKeys()
		c.broken = c.SetOnInvalidations(c.invalidated)
		return c, nil
	}
	c.Close()
	if errs.Lasting(err) {
		err = errUntracked
	}
	return nil, err
}

// readKeys has Redis track the keys of watchers, and tells them. It returns an error if the
// connection failed.
func (f *feed) readKeys(subs []*subscription) error {
	for batch := range slices.Chunk(subs, channelsPerTrip) {
		owed, keys := f.unread(batch)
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
			// Even if it has been dropped again: a key that changes all the time may never stand.
			sub.setDeaf(false)
			sub.Hear("")
		}
	}
	link.Sleep(f.link.Context(), keyPause)
	return nil
}

// unread returns those of watchers who are owed a "", and the keys to read before they get it.
// It marks both as done first, or that could undo a drop that follows the reply.
func (f *feed) unread(subs []*subscription) (owed []*subscription, keys []string) {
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

// read returns the server's refusals by key, or an error if the connection failed.
func (c *connection) read(keys []string) (errorReplies map[string]error, err error) {
	commands := make(rueidis.Commands, len(keys))
	for i, key := range keys {
		commands[i] = c.B().Pttl().Key(key).Build()
	}
	replies := c.do(commands...)

	errorReplies = map[string]error{}
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	for i, reply := range replies {
		switch ttl, failure := reply.AsInt64(); {
		case reply.NonRedisError() != nil:
			c.absentKeys.add(keys[i]) // the read may have run
			err = failure
		case failure != nil:
			errorReplies[keys[i]] = link.Classify(failure)
		case ttl == pttlAbsent:
			c.absentKeys.add(keys[i])
		}
	}
	return errorReplies, err
}

// invalidated takes nil for all keys. That comes after a flush, but also when the connection
// ends, so it says nothing of the litter.
func (c *connection) invalidated(messages []rueidis.RedisMessage) {
	var keys []string
	c.feed.mu.Lock()
	if messages == nil {
		keys = slices.Collect(maps.Keys(c.channels))
	}
	for _, message := range messages {
		key, _ := message.ToString()
		c.absentKeys.remove(key)
		if _, known := c.channels[key]; known { // a sweep forgets those that are not watched
			keys = append(keys, key)
		}
	}
	c.feed.mu.Unlock()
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
