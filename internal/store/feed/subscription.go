package feed

import (
	"slices"
	"time"
)

type subscription struct {
	Listener
	channel   string
	kind      Kind
	feed      *feed // nil once it has stopped
	confirmed bool  // that the subscription stands, and there has been no gap since
	deaf      bool  // as it was last told. Only the goroutine of its feed uses this.
}

func (sub *subscription) setDeaf(deaf bool) {
	if sub.Deaf != nil && sub.deaf != deaf {
		sub.deaf = deaf
		sub.Deaf(deaf)
	}
}

// leave takes sub from its feed, if it has one. The caller holds the subscriber's mutex.
func (sub *subscription) leave() {
	f := sub.feed
	if f == nil {
		return
	}
	sub.feed = nil
	f.subs[sub.channel] = slices.DeleteFunc(slices.Clone(f.subs[sub.channel]), func(other *subscription) bool { return other == sub })
	if len(f.subs[sub.channel]) == 0 {
		delete(f.subs, sub.channel)
		f.linger.leftAt = time.Now()
		if f.staleSince.IsZero() {
			f.staleSince = f.linger.leftAt
		}
		f.review()
	}
}
