package feed

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A stale channel costs the server a little memory, and saves a round trip if its
// name is waited for again. Shedding it costs a connection, and a new subscription
// to every other channel. So stale channels are shed together, when one of these
// limits is reached, or the feed's linger is over.
const (
	maxStale    = 4096 // or as many as are watched, if that is more
	maxStaleAge = 25 * time.Second
	// To the scripts, a subscriber to Redisson's channel is a Java waiter, for
	// whom every release leaves a head start.
	maxRedissonStaleAge = 500 * time.Millisecond

	// shedPause follows a replacement that failed.
	shedPause = time.Second
)

// shedDue returns when to shed the stale channels.
func (f *feed) shedDue() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kind == Key {
		return f.sweepDue()
	}
	if len(f.due) == 0 && len(f.current.channels) <= len(f.subs) && len(f.subs) > 0 {
		f.staleSince = time.Time{} // each channel that went stale is watched again
	}
	due := f.staleSince.Add(maxStaleAge)
	switch idle := f.linger.leftAt.Add(f.linger.limit()); {
	case f.staleSince.IsZero():
		return time.Now().Add(time.Hour) // none is stale
	case f.overfull():
		due = f.staleSince
	case f.kind == Redisson:
		due = f.staleSince.Add(maxRedissonStaleAge)
	case idle.Before(due) && f.idle():
		due = idle
	}
	if retry := f.shedFailed.Add(shedPause); retry.After(due) {
		return retry
	}
	return due
}

func (f *feed) overfull() bool {
	return len(f.current.channels)-len(f.subs) > max(maxStale, len(f.subs))
}

// idle reports whether no name is watched.
func (f *feed) idle() bool {
	for _, subs := range f.subs {
		if subs[0].kind != Notices {
			return false
		}
	}
	return true
}

// shed gets rid of the stale channels. An error ends the feed.
func (f *feed) shed() error {
	if f.kind == Key {
		return f.sweep()
	}
	f.mu.Lock()
	keep := f.all()
	// One that has been refused would be refused again, and so prevent the shedding.
	standing := slices.DeleteFunc(slices.Clone(keep), func(sub *subscription) bool { return !f.current.channels[sub.channel] })
	stale := slices.ContainsFunc(slices.Collect(maps.Keys(f.current.channels)), func(channel string) bool { return f.subs[channel] == nil })
	staleSince, overfull := f.staleSince, f.overfull()
	f.staleSince = time.Time{}
	f.mu.Unlock()
	if len(keep) == 0 {
		return errNeedless
	}
	if !stale {
		return nil
	}

	next, err := f.dial()
	if err == nil {
		var errorReply error
		err = next.subscribe(standing, func(_ *subscription, err error) { errorReply = err })
		if err = cmp.Or(err, errorReply); err == nil {
			return f.switchTo(next, keep[0])
		}
		next.Close()
	}
	if overfull {
		return err // a gap is better than no bound
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.staleSince, f.shedFailed = staleSince, time.Now()
	return nil
}

// switchTo drains the old connection before it closes it. Otherwise:
//
//  1. A message is published, and is slow on its way down the old connection.
//  2. The new connection subscribes, too late for it.
//  3. The old connection is closed, and no watcher is told of a gap.
//
// Any reply on the old connection comes after that message. It is asked for a
// subscription, since under RESP2 rueidis sends other commands by another connection.
func (f *feed) switchTo(next *connection, kept *subscription) error {
	old := f.current
	defer old.Close()
	f.current = next
	return old.do(old.commands(kept)[0])[0].NonRedisError()
}
