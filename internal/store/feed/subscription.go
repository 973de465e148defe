package feed

import (
	"slices"
	"time"
)

// A subscription is one listener's interest in one channel, from Subscribe until it is stopped.
type subscription struct {
	// Listener is who is told. It never changes.
	Listener
	// channel is the channel's name, or the key if kind is Key. It never changes.
	channel string
	// kind is how the channel is subscribed to. It never changes.
	kind Kind

	// feed carries the subscription, and has it in its subs. It is nil once the subscription has
	// been stopped. The subscriber's mutex guards it.
	feed *feed
	// confirmed says that the listener has had its "", or is about to, and that there has been no
	// gap since. The subscriber's mutex guards it.
	confirmed bool
	// deaf is what Listener.Deaf was last called with. Only the goroutine of the feed uses it.
	deaf bool
}

// tellActive tells the listener that its channel is active, and that it may have missed a message.
func (sub *subscription) tellActive() {
	if sub.Deaf != nil && sub.deaf {
		sub.deaf = false
		sub.Deaf(false)
	}
	sub.Hear("")
}

// tellDeaf tells the listener that no message can come, unless it knows that already.
func (sub *subscription) tellDeaf() {
	if sub.Deaf != nil && !sub.deaf {
		sub.deaf = true
		sub.Deaf(true)
	}
}

// leave takes sub from its feed, if it has one. The caller holds the subscriber's mutex.
func (sub *subscription) leave() {
	f := sub.feed
	if f == nil {
		return
	}
	sub.feed = nil
	rest := slices.Clone(f.subs[sub.channel])
	rest = slices.DeleteFunc(rest, func(other *subscription) bool { return other == sub })
	if len(rest) > 0 {
		f.subs[sub.channel] = rest
		return
	}

	// The channel has gone stale, and the feed must work out anew when to shed.
	delete(f.subs, sub.channel)
	now := time.Now()
	f.linger.leftAt = now
	if f.staleSince.IsZero() {
		f.staleSince = now
	}
	f.wakeUp()
}
