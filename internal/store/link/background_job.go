package link

import "sync/atomic"

// A backgroundJob is work that nobody waits for. It runs on one goroutine at a time. If it is
// started while it runs, it runs once more, since it may have looked too early.
type backgroundJob struct {
	// link provides the goroutine. It never changes.
	link *Link
	// work does the job. It never changes.
	work func()
	// starts counts the calls of start that no finished work has yet covered. It is 0 while the job is idle.
	starts atomic.Int64
}

// start has the work begin after this call, unless the link is closed. It does not wait.
func (j *backgroundJob) start() {
	starts := j.starts.Add(1)
	if starts == 1 {
		j.link.Go(j.run)
	}
}

func (j *backgroundJob) run() {
	starts := j.starts.Load()
	for starts > 0 {
		j.work()
		starts = j.starts.Add(-starts) // leaves those that came during the work
	}
}
