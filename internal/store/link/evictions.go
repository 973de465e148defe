package link

import (
	"context"
	"strconv"
	"time"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// Vanished is told of a valid lock that was gone from its server, and had not been broken.
func (l *Link) Vanished(key string) {
	m := l.memoryOf(l.Route(key))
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
	evictions, _ := strconv.ParseInt(fields(conn.Do(ctx, conn.B().Info().Section("stats").Build()))["evicted_keys"], 10, 64)
	return evictions
}
