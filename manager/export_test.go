package manager

// Seats returns how many names l remembers.
func (l *Locker) Seats() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.seats)
}

// LimitWatched lowers the limit on watched names. Call it before any Watch.
func (m *Manager) LimitWatched(n int) { m.readers.limit = n }

// Queries returns how many reads and other queries m has sent. Stats.RedisCalls leaves those out.
func (m *Manager) Queries() int64 { return m.store.Backlog().Queries }
