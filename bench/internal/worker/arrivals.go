package worker

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/actorlock/actorlock/bench/internal/alarm"
)

// arrivals deals out the times at which one process's calls fall due. They follow from the first
// alone, so a library that stalls is charged for every call that it kept from starting.
type arrivals struct {
	mu       sync.Mutex // its holder sleeps for the next call, and then makes it with no handoff
	alarm    *alarm.Alarm
	due, gap int64
	scatter  *rand.Rand // nil if the calls are evenly spaced
}

// startAt fits a process's calls between those of the others.
//
// Calls with a deadline are scattered instead, one in each gap. They stand for requests that reach
// each process by itself, and calls that took turns would never meet at a lightly loaded lock.
func (a *arrivals) startAt(t int64, job Job) {
	each := int64(time.Second) / int64(job.Arrivals)
	a.gap = each * int64(job.Processes)
	a.due = t - t%a.gap + a.gap + each*int64(job.Process)
	if job.Deadline > 0 {
		a.scatter = rand.New(rand.NewPCG(uint64(job.Process), 0))
	}
}

// await returns when the next call falls due, and says when that was. It does not wait for one
// that is due after end.
func (a *arrivals) await(end func() int64) (due int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	due = a.due
	a.due += a.gap
	if a.scatter != nil {
		due += a.scatter.Int64N(a.gap)
	}
	if due < end() {
		a.alarm.SleepUntil(epoch.Add(time.Duration(due - epoch.UnixNano())))
	}
	return due
}
