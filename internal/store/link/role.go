package link

import (
	"errors"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A replica is no place to lock or to read a lock, and it need not refuse either: it may be
// writable, and it answers reads though it cannot sync. So a server is asked for its role when
// it is dialled, and again behind the calls, once its answer is as old as this. HELLO gives
// the role, and needs no right. A Cluster's replica needs none of this, since it redirects.
const (
	roleLife = 50 * time.Millisecond
	// roleLifeForHolders is for calls that only keep or give up a lock, as all of an idle process's do.
	roleLifeForHolders = time.Second
)

var errReplica = &errs.Fault{Err: errors.New("the server is a replica, and so READONLY to a lock; give the primary's address")}

func isReplica(role string) bool { return role == "replica" || role == "slave" }

// knowsRole reports whether c leads straight to one server, which has said that it is a primary or a replica.
func (c *Conn) knowsRole() bool { return c.role != "" && c.Peer().Kind == store.OneServer }

// mustAskRole reports whether a pipeline for names must end with the question.
func (b *Batch) mustAskRole(c *Conn, names []int) bool {
	age := time.Since(c.dialedAt) - time.Duration(c.primaryAt.Load())
	if age < roleLife || !c.knowsRole() {
		return false
	}
	return age >= roleLifeForHolders || b.has(names, trust.Lock, trust.Read, trust.Ping)
}

// confirmRole reads the answer to that question, and reports false if the server has become a replica.
func (n *Node) confirmRole(c *Conn, reply rueidis.RedisResult) bool {
	hello, _ := reply.AsMap()
	role := text(hello["role"])
	if isReplica(role) {
		n.leaveReplica()
		for conn := range n.conns {
			conn.Close()
		}
		return false
	}
	if role != "" {
		c.primaryAt.Store(int64(time.Since(c.dialedAt)))
	}
	return true
}

// leaveReplica follows when the node has said that it is a replica. Should it be promoted
// again, it will have had another's data in between.
func (n *Node) leaveReplica() {
	open := n.session.link.session.Load()
	if open != nil {
		open.link.recordOf("").tell((*trust.Primary).Succeed)
	}
	if open == n.session {
		open.leave()
	}
}
