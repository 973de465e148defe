package manager

// Seats returns how many names l remembers.
func (l *Locker) Seats() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.seats)
}

// LimitWatched lowers the limit on watched names. Call it before any Watch.
func (m *Manager) LimitWatched(n int) { m.readers.limit = n }

// Requests returns Stats.RedisCalls plus the reads and other queries, which that leaves out.
func (m *Manager) Requests() int64 { return m.Stats().RedisCalls + m.store.Backlog().Queries }
