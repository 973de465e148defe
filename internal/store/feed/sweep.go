package feed

import (
	"maps"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

// A read leaves an entry in Redis's tracking table, which only a write to the key frees. Closing
// the connection does not, and nor does a DEL of a key that is absent. A lock is soon written
// or expires, but the entry of a free name could stay for ever. That is litter, and a sweep
// frees it with scripts/sweep.lua, on the connection that tracks.

const (
	// sweepDelay lets litter gather into batches. It also lets one sweep serve a fleet that has
	// reconnected: a write frees the entries of all processes, and each of them reads the key again.
	sweepDelay = time.Second

	sweptPerTrip = 8192
	sweptPerCall = 128 // on a server that has all keys
)

// A litter is the keys that were absent when they were read on one primary, and have not been
// written since, as far as is known. It outlasts connections. The subscriber's mutex guards it.
type absentKeys struct {
	run string // of the server, as store.Peer has it
	// keys has true for an orphan, which a connection that is gone has read. Those are swept
	// even while they are watched.
	keys map[string]bool
}

func (l *absentKeys) add(key string) {
	if _, known := l.keys[key]; !known {
		l.keys[key] = false
	}
}

func (l *absentKeys) remove(key string) { delete(l.keys, key) }

// inheritLitter gives a new connection what the earlier ones to its server have left.
func (c *connection) adoptAbsentKeys() {
	f := c.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	c.absentKeys = &absentKeys{run: c.Peer().RunID, keys: map[string]bool{}}
	if left := f.absentKeys[f.route]; left != nil && left.run == c.absentKeys.run {
		for key := range left.keys {
			c.absentKeys.keys[key] = true
			f.staleSince = time.Now()
		}
	}
	f.absentKeys[f.route] = c.absentKeys
}

// bequeathLitter follows the end of a feed. If nothing is watched there any more, it starts one that
// only sweeps. Should that fail to connect, the litter waits for the next watch. The caller holds mu.
func (f *feed) restartToSweep() {
	left := f.absentKeys[f.route]
	if f.kind != Key || left == nil {
		return
	}
	defer f.reportProgress()
	if len(left.keys) == 0 {
		delete(f.absentKeys, f.route)
		return
	}
	for key := range left.keys {
		if f.current != nil && f.link.Route(key) == f.route {
			f.feedFor(f.feedKey, key)
			return
		}
	}
}

// sweepDue is shedDue for a feed of keys. The caller holds mu.
func (f *feed) sweepDue() time.Time {
	switch idle := len(f.subs) == 0; {
	case idle && f.closing:
		return time.Now()
	case !f.staleSince.IsZero():
		return f.staleSince.Add(sweepDelay)
	case idle:
		return f.linger.leftAt.Add(f.linger.limit())
	}
	return time.Now().Add(time.Hour)
}

// sweep is shed for a feed of keys, which never has to replace its connection. An error ends the feed.
func (f *feed) sweep() error {
	c := f.current
	unwanted := func(key string, _ bool) bool { return f.subs[key] == nil }
	var keys []string
	f.mu.Lock()
	for key, orphan := range c.absentKeys.keys {
		if orphan || unwanted(key, orphan) {
			keys = append(keys, key)
		}
	}
	maps.DeleteFunc(c.channels, unwanted)
	needless := len(f.subs) == 0 && (f.closing || time.Since(f.linger.leftAt) >= f.linger.limit())
	f.staleSince = time.Time{}
	f.mu.Unlock()

	for batch := range slices.Chunk(keys, sweptPerTrip) {
		if err := c.free(batch); err != nil {
			return err
		}
		f.reportProgress()
	}
	if needless {
		return errNeedless
	}
	return nil
}

// free returns an error if the connection failed. What the server refuses is not tried again.
func (c *connection) free(keys []string) error {
	perCall := 1
	if c.Peer().Kind == store.OneServer {
		perCall = sweptPerCall
	}
	var commands rueidis.Commands
	for some := range slices.Chunk(keys, perCall) {
		// A lent client may panic at keys from different slots, so all but the first go as arguments.
		call := c.B().Eval().Script(scripts.Sweep.Source).Numkeys(int64(len(some))).Key(some[0]).Arg(some[1:]...)
		commands = append(commands, call.Build())
	}
	for _, reply := range c.do(commands...) {
		if err := reply.NonRedisError(); err != nil {
			return err
		}
	}
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	for _, key := range keys {
		c.absentKeys.remove(key)
	}
	return nil
}

// Close sweeps up after the watchers of keys, which must have stopped. Call it before the link is
// closed. It gives up when no server has answered for a Timeout.
func (s *Subscriber) Close() {
	s.locked(func() {
		s.closing = true
		for _, f := range s.feeds {
			f.review()
		}
	})
	for s.sweeping() {
		select {
		case <-s.progress:
		case <-time.After(s.link.Timeout):
			return
		case <-s.link.Context().Done():
			return
		}
	}
}

// sweeping reports whether a feed has yet to end that may have litter.
func (s *Subscriber) sweeping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for route := range s.absentKeys {
		if f := s.feeds[feedKey{route, Key}]; f != nil && len(f.subs) == 0 {
			return true
		}
	}
	return false
}

func (s *Subscriber) reportProgress() {
	select {
	case s.progress <- struct{}{}:
	default:
	}
}
