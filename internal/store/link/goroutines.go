package link

import "sync"

// goroutines is a WaitGroup that turns away newcomers once it is waited for.
type goroutines struct {
	sync.WaitGroup
	mu     sync.Mutex
	closed bool
}

// start runs f on a goroutine, and reports false if it is too late for that.
func (g *goroutines) start(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.Go(f)
	}
	return !g.closed
}

func (g *goroutines) wait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.Wait()
}
