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

// A primaryRecord is what the link remembers of one primary, whatever becomes of its connections.
// This file tells a [trust.Primary] what happens, and has the holds checked when that says so.
type primaryRecord struct {
	mu      sync.Mutex
	primary trust.Primary
	conn    *Conn     // the latest shared connection to it
	brokeAt time.Time // when that ended; zero while it is open

	// A Cluster node that has restarted refuses everyone for 2 s, its holders included. So until
	// this time, the pause begins anew when the node is first seen to serve. Zero if it has been.
	startingUntil time.Time
}

// recordOf takes an address as [Link.Route] gives it.
func (l *Link) recordOf(route string) *primaryRecord {
	if m, known := l.records.Load(route); known {
		return m.(*primaryRecord)
	}
	m, _ := l.records.LoadOrStore(route, &primaryRecord{primary: trust.Primary{Lease: l.Lease}})
	return m.(*primaryRecord)
}

func (n *Node) primaryRecord() *primaryRecord {
	if n.session.Cluster {
		return n.session.link.recordOf(n.Addr)
	}
	return n.session.link.recordOf("")
}

// tell passes some news on to the primary's record.
func (m *primaryRecord) tell(news func(p *trust.Primary, now time.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	news(&m.primary, time.Now())
}

// pausedLocked reports whether new locks are held back. To ask begins a pause that is due.
func (m *primaryRecord) pausedLocked(now time.Time) bool {
	return errs.HeldBack(m.primary.Admit(now, trust.Lock)) > 0
}

// checkHolds has each lock ask about its key. That includes those of a Cluster's other
// primaries, since a key whose slot is moving is not where the layout says.
func (l *Link) checkHolds() {
	for _, key := range l.inUse() {
		l.holders.Notice(key)
	}
}

func (l *Link) inUse() []string {
	if l.holders.InUse == nil {
		return nil
	}
	return l.holders.InUse()
}

// recordConnection notes that conn is now the node's shared connection, unless that is known. The
// node's session must be open.
func (n *Node) recordConnection(m *primaryRecord, conn *Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == conn || !conn.alive() {
		return
	}
	l, peer, now, old := n.session.link, conn.Peer(), time.Now(), m.conn
	contact := contactWith(n.Addr, peer, m.brokeAt)
	if old != nil && m.brokeAt.IsZero() {
		contact.Broke = now
	}
	m.conn, m.brokeAt = conn, time.Time{}
	if m.primary.Reach(now, contact) {
		l.checking.start()
		// Whether or not a call follows, this begins the pause, if there is to be one.
		if m.pausedLocked(now) && n.session.Cluster {
			m.startingUntil = now.Add(l.Lease)
		}
	}
	if l.sentinels != nil && old != nil && old.addr == n.Addr && old.Peer().RunID != peer.RunID {
		l.sentinels.restarted()
	}
	l.Go(func() { n.monitorShared(m, conn) })
}

// contactWith gives the latest that the peer's run can have begun. Its uptime counts the whole
// seconds that its clock has passed, so a server that is 10 ms old may say 1. A restart would else
// seem more than a lease old, and get no pause, while the holders of what it forgot are still valid.
func contactWith(addr string, peer *store.Peer, broke time.Time) trust.Contact {
	return trust.Contact{Addr: addr, RunID: peer.RunID, Started: peer.Started.Add(time.Second), Broke: broke}
}

// monitorShared listens on a shared connection until it ends, and then has it replaced.
func (n *Node) monitorShared(m *primaryRecord, conn *Conn) {
	l := n.session.link
	if conn.Peer().EvictsLocksFirst {
		evictions := l.askEvictions(conn)
		m.tell(func(p *trust.Primary, _ time.Time) { p.Counted(evictions) })
	}
	select {
	case err := <-l.listenForFlushes(m, conn):
		conn.cancel(err)
	case <-conn.ctx.Done():
	}
	m.mu.Lock()
	if m.conn == conn {
		m.brokeAt = time.Now()
	}
	m.mu.Unlock()
	l.redialing.start()
}

// listenForFlushes has the holds checked when the server is emptied. A connection that tracks
// keys hears of that, though with OPTIN it tracks none. The channel yields if conn breaks.
func (l *Link) listenForFlushes(m *primaryRecord, conn *Conn) (broken <-chan error) {
	if conn.resp2 || conn.Peer().Kind == store.Unknown {
		return nil
	}
	broken = conn.SetOnInvalidations(func(keys []rueidis.RedisMessage) {
		if keys == nil && conn.alive() { // rueidis says so when a connection closes too
			m.tell((*trust.Primary).Flushed)
			l.checking.start()
		}
	})
	ctx, cancel := context.WithTimeout(conn.ctx, l.Timeout)
	defer cancel()
	conn.Do(ctx, conn.B().ClientTracking().On().Optin().Build()) // without the right, a flush is found as a DEL is
	return broken
}

// awaitServing has the pause begin anew, if the node has restarted and has yet to be seen to serve key.
func (m *primaryRecord) awaitServing(ctx context.Context, conn *Conn, key string) {
	m.mu.Lock()
	starting := time.Now().Before(m.startingUntil)
	m.mu.Unlock()
	if !starting {
		return
	}
	err := conn.Do(ctx, conn.B().Exists().Key(key).Build()).Error()
	m.tell(func(p *trust.Primary, now time.Time) {
		p.Succeed(now)
		if !strings.HasPrefix(errorReply(err), "CLUSTERDOWN") {
			m.startingUntil = time.Time{}
		}
	})
}
