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
// or expires, but the entry of a free name could stay for ever. So a feed notes the keys that were
// absent when it read them. A sweep frees their entries with scripts.Sweep, on the connection that tracks.

const (
	// sweepDelay lets absent keys gather into batches. It also lets one sweep serve a fleet that has
	// reconnected: a write frees the entries of all processes, and each of them reads the key again.
	sweepDelay = time.Second

	// sweptPerTrip is how many keys a sweep sends in one round trip.
	sweptPerTrip = 8192
	// sweptPerCall is how many keys share a script call, on a server that has all keys.
	sweptPerCall = 128
)

// absentKeys are the keys that were absent when they were read on one primary, and have not been
// written since, as far as is known. Each connection takes them over from the one before. The
// subscriber's mutex guards them.
type absentKeys struct {
	// runID is that of the server's incarnation that has the entries, as store.Peer gives it.
	runID string
	// keys has true for an orphan, which is a key that was read by a connection that is gone. An orphan's
	// entry serves nobody, so it is swept even while the key has a listener.
	keys map[string]bool
}

// add notes an absent key. One that is an orphan stays so.
func (a *absentKeys) add(key string) {
	if _, known := a.keys[key]; !known {
		a.keys[key] = false
	}
}

// remove forgets a key that has been written or swept.
func (a *absentKeys) remove(key string) { delete(a.keys, key) }

// adoptAbsentKeys has a new connection take over the absent keys of the earlier ones to its server,
// as orphans. If the server has restarted since, their entries are gone already.
func (c *connection) adoptAbsentKeys() {
	f := c.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	c.absentKeys = &absentKeys{runID: c.Peer().RunID, keys: map[string]bool{}}
	earlier := f.absentKeys[f.route]
	if earlier != nil && earlier.runID == c.absentKeys.runID {
		for key := range earlier.keys {
			c.absentKeys.keys[key] = true
			f.staleSince = time.Now()
		}
	}
	f.absentKeys[f.route] = c.absentKeys
}

// restartToSweep is called when a feed of keys has ended. If that has left absent keys, it makes sure
// that another feed follows, even one with no subscription, which only sweeps. Should that one fail to
// connect, the keys wait for the next subscription there. The caller holds mu.
func (f *feed) restartToSweep() {
	left := f.absentKeys[f.route]
	if left == nil {
		return
	}
	defer f.reportProgress()
	if len(left.keys) == 0 {
		delete(f.absentKeys, f.route)
		return
	}
	if f.current == nil { // this feed never connected
		return
	}
	// A feed finds its primary by a key, so it needs one that is still served there.
	for key := range left.keys {
		if f.link.Route(key) == f.route {
			f.feedFor(f.feedKey, key)
			return
		}
	}
}

// sweepDue returns when a feed of keys should next sweep. The caller holds mu.
func (f *feed) sweepDue() time.Time {
	idle := len(f.subs) == 0
	switch {
	case idle && f.closing:
		return time.Now()
	case !f.staleSince.IsZero():
		return f.staleSince.Add(sweepDelay)
	case idle:
		return f.linger.end()
	}
	return notSoon()
}

// sweep frees the tracking entries of the absent keys that have no listener, and those of orphans.
// Unlike shedding, that needs no new connection. An error ends the feed.
func (f *feed) sweep() error {
	c := f.current
	var keys []string
	f.mu.Lock()
	for key, orphan := range c.absentKeys.keys {
		if orphan || f.subs[key] == nil {
			keys = append(keys, key)
		}
	}
	maps.DeleteFunc(c.channels, func(key string, _ bool) bool { return f.subs[key] == nil })
	idle := len(f.subs) == 0
	needless := idle && (f.closing || time.Since(f.linger.leftAt) >= f.linger.limit())
	f.staleSince = time.Time{}
	f.mu.Unlock()

	for batch := range slices.Chunk(keys, sweptPerTrip) {
		if err := c.freeEntries(batch); err != nil {
			return err
		}
		f.reportProgress()
	}
	if needless {
		return errNeedless
	}
	return nil
}

// freeEntries runs scripts.Sweep on keys, in one round trip. It returns an error if the connection
// failed. Keys that get an error reply are not tried again.
func (c *connection) freeEntries(keys []string) error {
	perCall := 1
	if c.Peer().Kind == store.OneServer {
		perCall = sweptPerCall
	}
	var commands rueidis.Commands
	for some := range slices.Chunk(keys, perCall) {
		// A lent client may panic at keys from different slots. So it is given all but the first as
		// arguments, and Numkeys tells Redis that they are keys.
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

// Close sweeps at once, and waits for that. All subscriptions to keys must have been stopped, and
// the link must still be open. It gives up when no server has answered for a Timeout.
func (s *Subscriber) Close() {
	s.mu.Lock()
	s.closing = true
	for _, f := range s.feeds {
		f.wakeUp()
	}
	s.mu.Unlock()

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

// sweeping reports whether an idle feed that may have absent keys has yet to end.
func (s *Subscriber) sweeping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for route := range s.absentKeys {
		f := s.feeds[feedKey{route: route, kind: Key}]
		if f != nil && len(f.subs) == 0 {
			return true
		}
	}
	return false
}

// reportProgress has Close look again, and starts its Timeout anew. It does not wait.
func (s *Subscriber) reportProgress() {
	select {
	case s.progress <- struct{}{}:
	default:
	}
}
