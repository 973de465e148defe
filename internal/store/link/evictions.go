package link

import (
	"context"
	"strconv"
	"strings"
	"time"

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

// EvictedKeys finds in a reply to INFO stats how many keys the server has evicted.
func EvictedKeys(info string) (evictions int64, told bool) {
	_, rest, _ := strings.Cut(info, "\nevicted_keys:")
	number, _, _ := strings.Cut(rest, "\n")
	evictions, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return evictions, err == nil
}
