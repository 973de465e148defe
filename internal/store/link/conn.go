package link

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
)

// A Conn is one connection, which is never redialled: so all of its replies come from
// one peer. It ends when it breaks, with its session, or when its node leaves a Cluster.
//
// It is never given back to rueidis, which would then unsubscribe on it. If the
// server refuses an unsubscribe, rueidis panics on a goroutine of its own.
type Conn struct {
	rueidis.DedicatedClient
	ctx    context.Context
	cancel context.CancelCauseFunc

	// These are set by its dial.
	addr       string
	dialPolicy *dialPolicy   // of its node
	beganAt    time.Time     // when the dial began
	ip         string        // that answered. Until one has, the one that is expected to, if any.
	socket     *socket       // nil if the client is lent
	took       time.Duration // for the server to greet it
	dialedAt   time.Time     // when the peer had said what it is
	resp2      bool          // rueidis was told not to ask for RESP3
	mode, role string        // as HELLO gave them

	peer              atomic.Pointer[store.Peer]
	evictionPolicyDue atomic.Int64 // when to ask for the eviction policy again, in Unix nanoseconds; 0 if the peer will not tell
	primaryAt         atomic.Int64 // how long after dialledAt the peer last said that it is a primary
	redirected        atomic.Bool  // the peer has said MOVED, so it may not be the node that this address had
	listens           atomic.Bool  // it carries subscriptions
	severed           atomic.Bool  // another has taken its place, so its replies no longer count
}

// Peer says what is at the other end.
func (c *Conn) Peer() *store.Peer { return c.peer.Load() }

// Close does not wait.
func (c *Conn) Close() { c.cancel(nil) }

func (c *Conn) alive() bool { return c != nil && c.ctx.Err() == nil }

// answering reports whether c is alive, and not quiet.
func (c *Conn) answering() bool { return c.alive() && c.quietSpell() == nil }

// quietSpell returns nil unless c is quiet, or was when it ended.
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
