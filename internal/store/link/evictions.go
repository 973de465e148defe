package link

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// evictionPolicyLife is how long an eviction policy is believed. Then the next calls take
// the question along, so that an idle connection asks nothing.
const evictionPolicyLife = 5 * time.Second

// evictionPolicyCommand builds the question whose reply learnEvictionPolicy reads.
func evictionPolicyCommand(c *Conn) rueidis.Completed { return c.B().Info().Section("memory").Build() }

// claimEvictionPolicyQuestion reports true to one caller, each time that the policy has grown old.
// That caller must ask for it.
func (c *Conn) claimEvictionPolicyQuestion() bool {
	due := c.evictionPolicyDue.Load()
	now := time.Now().UnixNano()
	if due == 0 || now < due {
		return false
	}
	return c.evictionPolicyDue.CompareAndSwap(due, now+int64(evictionPolicyLife))
}

// learnEvictionPolicy adds to peer what it has replied to evictionPolicyCommand, and makes it c's Peer.
// The first time that any peer may evict, it logs a warning.
func (n *Node) learnEvictionPolicy(c *Conn, peer store.Peer, reply rueidis.RedisResult) {
	info, _ := reply.ToString()
	policy := infoField(info, "maxmemory_policy")
	keeps := policy == "noeviction" || infoField(info, "maxmemory") == "0"
	isServer := peer.Kind != store.Unknown // a proxy's INFO is one shard's, or a sum over them
	peer.Keeps = isServer && keeps
	peer.EvictsLocksFirst = isServer && !keeps && policy == "volatile-ttl"
	c.peer.Store(&peer)
	if policy == "" {
		return
	}
	c.evictionPolicyDue.Store(time.Now().Add(evictionPolicyLife).UnixNano())
	if keeps {
		return
	}
	l := n.session.link
	if warned := l.warnedOfEviction.Swap(true); !warned {
		l.Logger.Warn("actorlock: Redis may evict a held lock when its memory is full; "+
			"a server with maxmemory-policy noeviction would not", "server", n.Addr, "policy", policy)
	}
}

// Vanished is told of a valid lock that was gone from its server, and had not been broken. If that
// server evicts locks first, the link asks it in the background whether it has evicted any more keys.
func (l *Link) Vanished(key string) {
	record := l.recordOf(l.Route(key))
	record.mu.Lock()
	defer record.mu.Unlock()
	conn := record.conn
	if !conn.alive() || !conn.Peer().EvictsLocksFirst {
		return
	}
	if examine := record.primary.Vanished(time.Now()); examine {
		l.Go(func() {
			evictions := l.askEvictions(conn)
			record.update(func(p *trust.Primary, now time.Time) { p.Examined(now, evictions) })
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

// EvictedKeys finds in a reply to INFO stats how many keys the server has evicted.
func EvictedKeys(info string) (evictions int64, told bool) {
	evictions, err := strconv.ParseInt(infoField(info, "evicted_keys"), 10, 64)
	return evictions, err == nil
}
