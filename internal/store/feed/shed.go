package feed

import (
	"cmp"
	"slices"
	"time"
)

// A stale channel costs the server a little memory, and saves a round trip if its
// name is waited for again. Shedding it costs a connection, and a new subscription
// to every other channel. So stale channels are shed together, when one of these
// limits is reached, or the feed's linger is over.
const (
	// maxStale is how many stale channels a feed may have. If more channels than that have
	// listeners, it may have as many stale ones.
	maxStale = 4096
	// maxStaleAge is how long a channel may be stale.
	maxStaleAge = 25 * time.Second
	// maxRedissonStaleAge is the same for Redisson's channels. To the scripts, a subscriber to one
	// of those is a Java waiter, for whom every release leaves a head start.
	maxRedissonStaleAge = 500 * time.Millisecond
)

// shedPause is the wait after a failure to replace the connection.
const shedPause = time.Second

// shedDue returns when to shed the stale channels. It clears staleSince if each channel that went
// stale has a listener again. The caller holds mu.
func (f *feed) shedDue() time.Time {
	caughtUp := len(f.toReview) == 0
	allInUse := len(f.subs) > 0 && len(f.current.channels) <= len(f.subs)
	if caughtUp && allInUse {
		f.staleSince = time.Time{}
	}
	if f.staleSince.IsZero() {
		return notSoon()
	}

	due := f.staleSince.Add(maxStaleAge)
	switch {
	case f.overfull():
		due = f.staleSince
	case f.kind == Redisson:
		due = f.staleSince.Add(maxRedissonStaleAge)
	case f.linger.end().Before(due) && f.idle():
		due = f.linger.end()
	}
	if retryAt := f.shedFailedAt.Add(shedPause); retryAt.After(due) {
		return retryAt
	}
	return due
}

// overfull reports whether there are too many stale channels. The caller holds mu.
func (f *feed) overfull() bool {
	stale := len(f.current.channels) - len(f.subs)
	return stale > max(maxStale, len(f.subs))
}

// hasStale reports whether the connection has a channel with no listener. The caller holds mu.
func (f *feed) hasStale() bool {
	for channel := range f.current.channels {
		if f.subs[channel] == nil {
			return true
		}
	}
	return false
}

// idle reports whether the feed has no subscription for any name. That to the process's notices
// does not count. The caller holds mu.
func (f *feed) idle() bool {
	for _, subs := range f.subs {
		if subs[0].kind != Notices {
			return false
		}
	}
	return true
}

// shed gets rid of the stale channels, by moving the others to a new connection. An error ends the feed.
func (f *feed) shed() error {
	f.mu.Lock()
	subs := f.all()
	// A channel that got an error reply would get one again, and so prevent the shedding.
	active := slices.DeleteFunc(slices.Clone(subs), func(sub *subscription) bool {
		return !f.current.channels[sub.channel]
	})
	hasStale := f.hasStale()
	overfull := f.overfull()
	staleSince := f.staleSince
	f.staleSince = time.Time{}
	f.mu.Unlock()

	if len(subs) == 0 {
		return errNeedless
	}
	if !hasStale {
		return nil
	}

	next, err := f.dialReplacement(active)
	if err == nil {
		return f.switchTo(next, subs[0])
	}
	if overfull {
		// To end the feed costs its listeners a gap. That is better than stale channels with no bound.
		return err
	}

	// The old connection stays, and shedDue has this tried again after shedPause.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.staleSince = staleSince
	f.shedFailedAt = time.Now()
	return nil
}

// dialReplacement returns a new connection on which the channels of all of subs are active.
func (f *feed) dialReplacement(subs []*subscription) (*connection, error) {
	next, err := f.dial()
	if err != nil {
		return nil, err
	}
	var errorReply error
	connErr := next.subscribe(subs, func(_ *subscription, err error) { errorReply = err })
	if err := cmp.Or(connErr, errorReply); err != nil {
		next.Close()
		return nil, err
	}
	return next, nil
}

// switchTo makes next the feed's connection. It drains the old one before it closes that. Otherwise:
//
//  1. A message is published, and is slow on its way down the old connection.
//  2. The new connection subscribes, too late for it.
//  3. The old connection is closed, and no listener is told of a gap.
//
// Any reply on the old connection comes after that message. The command that is sent for a reply
// subscribes to the channel of kept once more, since under RESP2 rueidis would send any other
// command by another connection.
func (f *feed) switchTo(next *connection, kept *subscription) error {
	old := f.current
	defer old.Close()
	f.current = next
	command := old.commands(kept)[0]
	reply := old.do(command)[0]
	return reply.NonRedisError()
}
