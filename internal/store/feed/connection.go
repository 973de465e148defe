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
	feed   *feed
	conn   *link.Conn
	broken <-chan error

	// channels has all that were ever asked for, and says which of them stand.
	// The subscriber's mutex guards it.
	channels map[string]bool
}

func (f *feed) dial() (*connection, error) {
	conn, err := f.node.Dial(f.subscriber.ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{feed: f, conn: conn, channels: map[string]bool{}}
	c.broken = conn.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { f.subscriber.deliver(m.Channel, m.Message) },
		OnSubscription: func(event rueidis.PubSubSubscription) {
			if event.Kind == "sunsubscribe" { // the server's doing, when a slot has moved
				c.drop(event.Channel)
			}
		},
	})
	return c, nil
}

// drop has a channel placed anew.
func (c *connection) drop(channel string) {
	f := c.feed
	f.node.RefreshLayout()
	f.subscriber.mu.Lock()
	defer f.subscriber.mu.Unlock()
	c.channels[channel] = false
	if sub := f.subs[channel]; sub != nil {
		f.subscriber.lose(sub)
	}
}

// subscribe passes on the server's refusals, and returns an error if the connection failed.
// Each command has one channel, since an ACL refuses a command as a whole.
func (c *connection) subscribe(subs []*subscription, refused func(*subscription, error)) error {
	s := c.feed.subscriber
	for batch := range slices.Chunk(subs, channelsPerTrip) {
		var commands rueidis.Commands
		var owners []*subscription
		s.mu.Lock()
		for _, sub := range batch {
			c.channels[sub.channel] = true // first, or this could undo a drop that follows the reply
			sharded := c.feed.sharded && sub.kind != Notices
			if sharded {
				commands, owners = append(commands, c.conn.B().Ssubscribe().Channel(sub.channel).Build()), append(owners, sub)
			}
			// An older Redisson, or one with sharding turned off, publishes the classic way.
			if !sharded || sub.kind == Redisson {
				commands, owners = append(commands, c.conn.B().Subscribe().Channel(sub.channel).Build()), append(owners, sub)
			}
		}
		s.mu.Unlock()

		ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
		replies := c.conn.DoMulti(ctx, commands...)
		cancel()
		for i, reply := range replies {
			if err := reply.NonRedisError(); err != nil {
				return err
			}
			if err := reply.Error(); err != nil {
				refused(owners[i], link.Classify(err))
			}
		}
	}
	return nil
}
