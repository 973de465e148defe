package link

import (
	"context"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// Vanished is told of a valid lock that was gone from its server, and had not been broken.
func (l *Link) Vanished(key string) {
	m := l.recordOf(l.Route(key))
	m.mu.Lock()
	defer m.mu.Unlock()
	conn := m.conn
	if conn.alive() && conn.Peer().EvictsLocksFirst && m.primary.Vanished(time.Now()) {
		l.Go(func() {
			evictions := l.askEvictions(conn)
			m.tell(func(p *trust.Primary, now time.Time) { p.Examined(now, evictions) })
		})
	}
}

// askEvictions returns how many keys the server has evicted, or 0 if it does not say.
func (l *Link) askEvictions(conn *Conn) int64 {
	ctx, cancel := context.WithTimeout(conn.ctx, l.Timeout)
	defer cancel()
	info, _ := conn.Do(ctx, conn.B().Info().Section("stats").Build()).ToString()
	evictions, _ := EvictedKeys(info)
	return evictions
}

// evictionPolicyLife is how long an eviction policy is believed. Then the next calls take
// the question along, so that an idle connection asks nothing.
const evictionPolicyLife = 5 * time.Second

func evictionPolicyCommand(c *Conn) rueidis.Completed { return c.B().Info().Section("memory").Build() }

// mustAskEvictionPolicy reports true to one caller, each time that the policy has grown old.
func (c *Conn) mustAskEvictionPolicy() bool {
	due, now := c.evictionPolicyDue.Load(), time.Now().UnixNano()
	return due != 0 && now >= due && c.evictionPolicyDue.CompareAndSwap(due, now+int64(evictionPolicyLife))
}

// learnEvictionPolicy makes peer c's, with what it has replied to askPolicy.
func (n *Node) learnEvictionPolicy(c *Conn, peer store.Peer, reply rueidis.RedisResult) {
	info := fields(reply)
	policy := info["maxmemory_policy"]
	keeps := policy == "noeviction" || info["maxmemory"] == "0"
	peer.Keeps = keeps && peer.Kind != store.Unknown
	peer.EvictsLocksFirst = !keeps && policy == "volatile-ttl" && peer.Kind != store.Unknown
	c.peer.Store(&peer)
	if policy != "" {
		c.evictionPolicyDue.Store(time.Now().Add(evictionPolicyLife).UnixNano())
	}
	if l := n.session.link; policy != "" && !keeps && !l.evicting.Swap(true) {
		l.Logger.Warn("actorlock: Redis may evict a held lock when its memory is full; "+
			"a server with maxmemory-policy noeviction would not", "server", n.Addr, "policy", policy)
	}
}
