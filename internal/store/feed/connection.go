package feed

import (
	"context"
	"slices"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/link"
)

// channelsPerTrip is few enough for a server to subscribe to in milliseconds.
const channelsPerTrip = 2048

// A connection is a feed's, with the channels that stand on it.
//
// It uses rueidis's hooks, because Client.Receive costs a goroutine for each
// channel and can stall the connection that renewals use.
type connection struct {
	*link.Conn
	feed   *feed
	broken <-chan error

	// channels has all that were ever asked for, and says which of them stand.
	// The subscriber's mutex guards it.
	channels   map[string]bool
	absentKeys *absentKeys // nil unless it tracks keys
}

func (f *feed) dial() (*connection, error) {
	// The dial goes on after that, and meanwhile the watchers are told that they are deaf.
	ctx, cancel := context.WithTimeout(f.link.Context(), f.link.Timeout)
	defer cancel()
	conn, err := f.node.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn, feed: f, channels: map[string]bool{}}
	if f.kind == Key {
		return c.track()
	}
	c.broken = conn.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { f.deliver(m.Channel, m.Message) },
		OnSubscription: func(event rueidis.PubSubSubscription) {
			if event.Kind == "sunsubscribe" { // the server's doing, when a slot has moved
				f.link.RefreshLayout()
				c.drop(event.Channel)
			}
		},
	})
	return c, nil
}

// drop has a channel subscribed to again, once the server has ended its subscription.
func (c *connection) drop(channel string) {
	f := c.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	c.channels[channel] = false
	for _, sub := range f.subs[channel] {
		sub.confirmed = false
	}
	f.review(f.subs[channel]...)
}

// subscribe asks for those channels of watchers that do not stand. It passes on the server's
// refusals, and returns an error if the connection failed.
func (c *connection) subscribe(subs []*subscription, retryAfterError func(*subscription, error)) error {
	f := c.feed
	for batch := range slices.Chunk(subs, channelsPerTrip) {
		var commands rueidis.Commands
		var owners []*subscription
		f.mu.Lock()
		for _, sub := range batch {
			if sub.feed == f && !c.channels[sub.channel] {
				c.channels[sub.channel] = true // first, or this could undo a drop that follows the reply
				for _, command := range c.commands(sub) {
					commands, owners = append(commands, command), append(owners, sub)
				}
			}
		}
		f.mu.Unlock()

		for i, reply := range c.do(commands...) {
			if err := reply.NonRedisError(); err != nil {
				return err
			}
			if err := reply.Error(); err != nil {
				retryAfterError(owners[i], link.Classify(err))
			}
		}
	}
	return nil
}

// commands subscribe to one channel, since an ACL refuses a command as a whole.
func (c *connection) commands(sub *subscription) rueidis.Commands {
	switch {
	case sub.kind == Notices || !c.feed.node.Traits().Sharded:
		return rueidis.Commands{c.B().Subscribe().Channel(sub.channel).Build()}
	case sub.kind == Redisson: // an older Redisson, or one with sharding turned off, publishes the classic way
		return rueidis.Commands{c.B().Ssubscribe().Channel(sub.channel).Build(), c.B().Subscribe().Channel(sub.channel).Build()}
	}
	return rueidis.Commands{c.B().Ssubscribe().Channel(sub.channel).Build()}
}

// do waits for as long as the connection lasts. One that goes quiet is closed.
func (c *connection) do(commands ...rueidis.Completed) []rueidis.RedisResult {
	return c.DoMulti(c.feed.link.Context(), commands...)
}
