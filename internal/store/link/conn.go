package link

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// A Conn is one connection, which is never redialed: so all of its replies come from
// one peer. It ends when it breaks, with its session, or when its node leaves a Cluster.
//
// It is never given back to rueidis, which would then unsubscribe on it. If the server
// answers an unsubscribe with an error, rueidis panics on a goroutine of its own.
type Conn struct {
	// These are set by the dial, and are fixed once Node.dial has returned the connection.

	// DedicatedClient sends the commands. Node.supervise closes it once ctx has ended.
	rueidis.DedicatedClient
	// ctx ends with the connection or its node. Its cause says why, if that is known.
	ctx context.Context
	// cancel ends the connection.
	cancel context.CancelCauseFunc
	// addr is the address of the connection's node.
	addr string
	// dialPolicy is that of the node. The socket tells it of late answers.
	dialPolicy *dialPolicy
	// beganAt is when the dial began.
	beganAt time.Time
	// ip is the IP address that answered. Until one has, it is the one that is expected to, if any.
	// It is "" with a lent client or a custom dial function.
	ip string
	// socket notices when the server is silent. It is nil if the client is lent.
	socket *socket
	// took is how long it was from beganAt until the server greeted the connection.
	took time.Duration
	// dialedAt is when the peer had said what it is.
	dialedAt time.Time
	// resp2 says that rueidis was told not to ask for RESP3. It is false if the client is lent.
	resp2 bool
	// mode is as the first HELLO gave it, such as "standalone", "cluster" or "sentinel". It is "" if that gave none.
	mode string
	// role is as the first HELLO gave it, such as "master" or "replica". It is "" if that gave none.
	role string

	// These change while the connection is in use, and guard themselves.

	// peer is what is known of the other end. It is never nil once the dial has succeeded. The Peer
	// is never changed, but replaced whenever its eviction policy has been asked for.
	peer atomic.Pointer[store.Peer]
	// evictionPolicyDue is when to ask for the eviction policy again, in Unix nanoseconds. It is 0
	// if the peer will not tell.
	evictionPolicyDue atomic.Int64
	// primaryAt is how long after dialedAt the peer last said that it is a primary. It is 0 until
	// the peer has been asked again.
	primaryAt atomic.Int64
	// redirected is set for good once the peer has said MOVED. It may then not be the node that this address had.
	redirected atomic.Bool
	// subscribes is set for good once the connection has been given out for subscriptions.
	subscribes atomic.Bool
	// renewals is how many pipelines are using the connection as its node's reserve.
	renewals atomic.Int64
	// severed is set for good by sever. From then on the connection's replies do not count.
	severed atomic.Bool
}

// Peer says what is at the other end.
func (c *Conn) Peer() *store.Peer { return c.peer.Load() }

// Close ends the connection, and does not wait for its socket to close.
func (c *Conn) Close() { c.cancel(nil) }

// alive reports whether c has not ended. c may be nil.
func (c *Conn) alive() bool { return c != nil && c.ctx.Err() == nil }

// answering reports whether c is alive, and not quiet. c may be nil.
func (c *Conn) answering() bool { return c.alive() && c.quietSpell() == nil }

// quietSpell returns nil unless c is quiet, or was when it ended. c may be nil.
func (c *Conn) quietSpell() *quietSpell {
	if c == nil || c.socket == nil {
		return nil
	}
	return c.socket.quietSpell.Load()
}

// sever is Close for a connection that another replaces. Once it has returned, nothing more
// is written, and no reply counts.
func (c *Conn) sever() {
	c.severed.Store(true)
	c.Close()
	if c.socket != nil {
		c.socket.reset()
	}
}
