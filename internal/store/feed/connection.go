package feed

import (
	"context"
	"slices"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/link"
)

// channelsPerTrip is few enough for a server to subscribe to in milliseconds.
const channelsPerTrip = 2048

// A connection is a feed's connection to its primary, with the channels that it is subscribed to.
//
// It uses rueidis's hooks, because Client.Receive costs a goroutine for each
// channel and can stall the connection that renewals use.
type connection struct {
	*link.Conn
	// feed is the feed that dialed it. It never changes.
	feed *feed
	// broken yields when the connection has ended. It is set before dial returns.
	broken <-chan error

	// channels has every channel that was asked for on this connection, stale ones included. The
	// value is true if the channel is active, or is being subscribed to just now. Only a sweep
	// removes entries. The subscriber's mutex guards it.
	channels map[string]bool
	// absentKeys are the keys that this connection may have to sweep. It is nil unless it tracks keys.
	absentKeys *absentKeys
}

// dial returns a new connection to the feed's primary, with no channels yet.
func (f *feed) dial() (*connection, error) {
	// The link goes on dialing after the timeout. The feed stops waiting, so that its listeners
	// can be told that they are deaf.
	ctx, cancel := context.WithTimeout(f.link.Context(), f.link.Timeout)
	defer cancel()
	conn, err := f.node.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn, feed: f, channels: map[string]bool{}}
	if f.kind != Key {
		c.startListening()
		return c, nil
	}
	if err := c.startTracking(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// startListening has the connection's messages delivered to the feed's listeners.
func (c *connection) startListening() {
	f := c.feed
	c.broken = c.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { f.deliver(m.Channel, m.Message) },
		OnSubscription: func(event rueidis.PubSubSubscription) {
			// A feed never unsubscribes, so this is the server's doing: the channel's slot has moved.
			if event.Kind == "sunsubscribe" {
				f.link.RefreshLayout()
				c.drop(event.Channel)
			}
		},
	})
}

// drop notes that the server has ended the subscription to a channel, and has the feed subscribe again.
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

// subscribe subscribes to those channels of subs that are not active. It calls onErrorReply with
// each error reply of the server, and returns an error if the connection failed.
func (c *connection) subscribe(subs []*subscription, onErrorReply func(*subscription, error)) error {
	for batch := range slices.Chunk(subs, channelsPerTrip) {
		commands, askedFor := c.beginSubscribing(batch)
		for i, reply := range c.do(commands...) {
			if err := reply.NonRedisError(); err != nil {
				return err
			}
			if err := reply.Error(); err != nil {
				onErrorReply(askedFor[i], link.Classify(err))
			}
		}
	}
	return nil
}

// beginSubscribing returns the commands for those channels of subs that are not active, and the
// subscription that each command is for.
//
// It marks the channels as active before the commands are sent. To mark them afterwards could undo
// a drop that comes right behind the reply.
func (c *connection) beginSubscribing(subs []*subscription) (commands rueidis.Commands, askedFor []*subscription) {
	f := c.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, sub := range subs {
		if sub.feed != f || c.channels[sub.channel] {
			continue
		}
		c.channels[sub.channel] = true
		for _, command := range c.commands(sub) {
			commands = append(commands, command)
			askedFor = append(askedFor, sub)
		}
	}
	return commands, askedFor
}

// commands returns the commands that subscribe to the channel of sub. No command has several
// channels, since an ACL denies a command as a whole.
func (c *connection) commands(sub *subscription) rueidis.Commands {
	if sub.kind == Notices || !c.feed.node.Traits().Sharded {
		return rueidis.Commands{c.B().Subscribe().Channel(sub.channel).Build()}
	}
	sharded := c.B().Ssubscribe().Channel(sub.channel).Build()
	if sub.kind == Redisson {
		// An older Redisson, or one with sharding turned off, publishes the classic way.
		classic := c.B().Subscribe().Channel(sub.channel).Build()
		return rueidis.Commands{sharded, classic}
	}
	return rueidis.Commands{sharded}
}

// do sends commands, and waits for as long as the connection lasts. It needs no timeout, since the
// link closes a connection that goes quiet.
func (c *connection) do(commands ...rueidis.Completed) []rueidis.RedisResult {
	return c.DoMulti(c.feed.link.Context(), commands...)
}
