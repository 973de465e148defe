package manager

// Seats returns how many names l remembers.
func (l *Locker) Seats() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.seats)
}
