package link

import (
	"errors"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A replica is no place to lock or to read a lock, and it need not give an error either: it may be
// writable, and it answers reads though it cannot sync. So a server is asked for its role when
// it is dialed, and again behind the calls, once its answer has grown old. HELLO gives the
// role, and needs no ACL right. A Cluster's replica needs none of this, since it redirects.
const (
	// roleLife is the age at which the question is asked again.
	roleLife = 50 * time.Millisecond
	// roleLifeForHolders is that age for calls that only keep or give up a lock, as all of an idle process's do.
	roleLifeForHolders = time.Second
)

var errReplica = &errs.Fault{
	Err: errors.New("the server is a replica, and so READONLY to a lock; give the primary's address"),
}

func isReplica(role string) bool { return role == "replica" || role == "slave" }

// knowsRole reports whether c leads straight to one server, which has said that it is a primary or a replica.
func (c *Conn) knowsRole() bool { return c.role != "" && c.Peer().Kind == store.OneServer }

// mustAskRole reports whether a pipeline for names must ask the server for its role, behind the calls.
func (b *Batch) mustAskRole(c *Conn, names []int) bool {
	age := time.Since(c.dialedAt) - time.Duration(c.primaryAt.Load())
	if age < roleLife || !c.knowsRole() {
		return false
	}
	return age >= roleLifeForHolders || b.has(names, trust.Lock, trust.Read, trust.Ping)
}

// confirmRole reads the reply to that question. If the server has become a replica, it closes all
// the node's connections and reports false.
func (n *Node) confirmRole(c *Conn, reply rueidis.RedisResult) bool {
	hello, _ := reply.AsMap()
	role := text(hello["role"])
	if isReplica(role) {
		n.leaveReplica()
		for conn := range n.eachConn {
			conn.Close()
		}
		return false
	}
	if role != "" {
		c.primaryAt.Store(int64(time.Since(c.dialedAt)))
	}
	return true
}

// leaveReplica is called when the node has said that it is a replica. It leaves the link's session,
// if that is the node's.
func (n *Node) leaveReplica() {
	l := n.session.link
	current := l.session.Load()
	if current == nil {
		return
	}
	// Even if this server is promoted again, it will have had another's data in between.
	l.recordOf(onlyPrimary).noteTakeover()
	if current == n.session {
		current.leave()
	}
}
