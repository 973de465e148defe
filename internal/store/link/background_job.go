package link

import "sync/atomic"

// A backgroundJob is work that nobody waits for. It runs on one goroutine at a time, and once more if
// it was started during a run, which may have looked too early.
type backgroundJob struct {
	link   *Link
	work   func()
	starts atomic.Int64 // that no run has begun after
}

func (c *backgroundJob) start() {
	if c.starts.Add(1) == 1 {
		c.link.Go(c.run)
	}
}

func (c *backgroundJob) run() {
	for starts := c.starts.Load(); starts > 0; starts = c.starts.Add(-starts) {
		c.work()
	}
}
