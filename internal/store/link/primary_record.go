package link

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// onlyPrimary is the address under which the primary is recorded outside a Cluster, as Route gives it.
// So that record lasts through a failover to another address.
const onlyPrimary = ""

// A primaryRecord is what the link remembers of one primary, whatever becomes of its connections.
// This file tells a [trust.Primary] what happens, and has the holds checked when that says so.
//
// "The pause" is the time for which no new lock is taken on a primary that may have forgotten some,
// so that their holders hear of it first. See [trust.Pause].
type primaryRecord struct {
	// mu guards all the other fields.
	mu sync.Mutex
	// primary decides whether the server may have forgotten locks, and which calls are held back.
	primary trust.Primary
	// conn is the latest shared connection to the primary, and may have ended. It is nil until there has been one.
	conn *Conn
	// brokeAt is when conn ended. It is zero until that has been noticed.
	brokeAt time.Time
	// startingUntil is set when a Cluster node has restarted. Such a node answers everyone with
	// CLUSTERDOWN for 2 s, its holders included. So until this time, the pause begins anew when the
	// node is first seen to serve. It is zero once the node has been.
	startingUntil time.Time
}

// recordOf returns the record for an address as [Link.Route] gives it, and makes one if there is none.
func (l *Link) recordOf(route string) *primaryRecord {
	record, known := l.records.Load(route)
	if !known {
		record, _ = l.records.LoadOrStore(route, &primaryRecord{primary: trust.Primary{Lease: l.Lease}})
	}
	return record.(*primaryRecord)
}

// primaryRecord returns the record of the primary that n leads to.
func (n *Node) primaryRecord() *primaryRecord {
	if n.session.Cluster {
		return n.session.link.recordOf(n.Addr)
	}
	return n.session.link.recordOf(onlyPrimary)
}

// update calls change with the mutex held.
func (r *primaryRecord) update(change func(p *trust.Primary, now time.Time)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.primary, time.Now())
}

// noteTakeover notes that the primary has taken over from another, and so may lack its last writes.
func (r *primaryRecord) noteTakeover() { r.update((*trust.Primary).Succeed) }

// pausedLocked reports whether new locks are held back. If a pause is due, asking begins it.
func (r *primaryRecord) pausedLocked(now time.Time) bool {
	return errs.HeldBack(r.primary.Admit(now, trust.Lock)) > 0
}

// checkHolds has each lock ask about its key. That includes those of a Cluster's other
// primaries, since a key whose slot is moving is not where the layout says.
func (l *Link) checkHolds() {
	for _, key := range l.keysInUse() {
		l.holders.Notice(key)
	}
}

// keysInUse returns the keys that the process holds, or is asking for.
func (l *Link) keysInUse() []string {
	if l.holders.InUse == nil {
		return nil
	}
	return l.holders.InUse()
}

// recordConnection notes that conn is now the node's shared connection, unless the record has it
// already. [trust.Primary.Reach] decides whether the holds must be checked. The node's session must be open.
func (n *Node) recordConnection(record *primaryRecord, conn *Conn) {
	record.mu.Lock()
	defer record.mu.Unlock()
	if record.conn == conn || !conn.alive() {
		return
	}
	l := n.session.link
	peer := conn.Peer()
	now := time.Now()
	old := record.conn

	contact := contactWith(n.Addr, peer, record.brokeAt)
	if old != nil && record.brokeAt.IsZero() { // monitorShared has yet to notice the end of old
		contact.Broke = now
	}
	record.conn = conn
	record.brokeAt = time.Time{}

	if mayHaveForgotten := record.primary.Reach(now, contact); mayHaveForgotten {
		l.checking.start()
		// Whether or not a call follows, this begins the pause, if there is to be one.
		paused := record.pausedLocked(now)
		if paused && n.session.Cluster {
			record.startingUntil = now.Add(l.Lease)
		}
	}
	restarted := old != nil && old.addr == n.Addr && old.Peer().RunID != peer.RunID
	if restarted && l.sentinels != nil {
		l.sentinels.restarted()
	}
	l.Go(func() { n.monitorShared(record, conn) })
}

// contactWith describes a new connection to peer, with the latest time at which the peer's
// incarnation can have begun.
//
// A server's uptime counts the whole seconds that its clock has passed, so one that is 10 ms old may
// say 1. Without the second that is added here, a restart could seem more than a lease old, and get
// no pause, while the holders of what it forgot are still valid.
func contactWith(addr string, peer *store.Peer, broke time.Time) trust.Contact {
	return trust.Contact{Addr: addr, RunID: peer.RunID, Started: peer.Started.Add(time.Second), Broke: broke}
}

// monitorShared listens for flushes on a shared connection until that ends, and then has it replaced.
func (n *Node) monitorShared(record *primaryRecord, conn *Conn) {
	l := n.session.link
	if conn.Peer().EvictsLocksFirst {
		// Vanished compares a later count with this one.
		evictions := l.askEvictions(conn)
		record.update(func(p *trust.Primary, _ time.Time) { p.Counted(evictions) })
	}
	broken := l.listenForFlushes(record, conn)
	select {
	case err := <-broken:
		conn.cancel(err)
	case <-conn.ctx.Done():
	}
	record.mu.Lock()
	if record.conn == conn {
		record.brokeAt = time.Now()
	}
	record.mu.Unlock()
	l.redialing.start()
}

// listenForFlushes has the holds checked when the server is emptied. A connection that tracks
// keys hears of that, though with OPTIN it tracks none. The channel yields if conn breaks, and is
// nil if conn cannot listen.
func (l *Link) listenForFlushes(record *primaryRecord, conn *Conn) (broken <-chan error) {
	if conn.resp2 || conn.Peer().Kind == store.Unknown {
		return nil
	}
	broken = conn.SetOnInvalidations(func(keys []rueidis.RedisMessage) {
		// No keys means a flush, but rueidis says the same when a connection closes.
		if keys == nil && conn.alive() {
			record.update((*trust.Primary).Flushed)
			l.checking.start()
		}
	})
	ctx, cancel := context.WithTimeout(conn.ctx, l.Timeout)
	defer cancel()
	// If this is denied, a holder finds out about a flush as it does about a DEL.
	conn.Do(ctx, conn.B().ClientTracking().On().Optin().Build())
	return broken
}

// probeIfStarting does nothing unless a Cluster node has restarted, and has yet to be seen to serve.
// It then asks the node about key, to see whether it does, and has the pause begin anew.
func (r *primaryRecord) probeIfStarting(ctx context.Context, conn *Conn, key string) {
	r.mu.Lock()
	starting := time.Now().Before(r.startingUntil)
	r.mu.Unlock()
	if !starting {
		return
	}
	err := conn.Do(ctx, conn.B().Exists().Key(key).Build()).Error()
	stillDown := strings.HasPrefix(errorReply(err), "CLUSTERDOWN")
	r.update(func(p *trust.Primary, now time.Time) {
		p.Succeed(now)
		if !stillDown {
			r.startingUntil = time.Time{}
		}
	})
}
