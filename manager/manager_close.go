package manager

import (
	"context"
	"time"
)

// logFlushLimit is how long Close waits for the log handler.
const logFlushLimit = 250 * time.Millisecond

// Close rejects new calls, re-entry aside, and ends each wait and each hold's
// context with [ErrClosed], and each Watch. It keeps the held locks alive until
// they are unlocked, and then closes its connections. Work that has just begun in
// [Manager.Do] first gets its grace. To let longer work finish undisturbed, drain it
// first, as with http.Server.Shutdown.
//
// If ctx ends first, Close returns its error, names the locks, and leaves them
// to expire. It never frees a lock under a holder that may still be working.
// It may be called more than once.
func (m *Manager) Close(ctx context.Context) (err error) {
	defer wrap(&err, "close", "")
	if err := m.checkCall(ctx); err != nil {
		return err
	}
	endGraces := m.limitGraces(ctx)
	defer endGraces()

	m.beginClosing()
	m.readers.close()
	m.pools.close()
	err = m.actors.Close(ctx) // waits until the holds are unlocked, or ctx ends
	m.stuck.close()
	m.telemetry.Close()

	brief, cancel := context.WithTimeout(ctx, logFlushLimit)
	defer cancel()
	m.log.Flush(brief)
	return err
}
