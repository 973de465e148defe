package worker

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
)

// lockInTime is lock, but it also gives up at the workload's deadline, if there is one.
func (c *contest) lockInTime(ctx context.Context, call call, name string, asked int64) (locks.Held, bool) {
	if c.job.Deadline == 0 {
		return c.lock(ctx, call, name)
	}
	deadline := asked + int64(c.job.Deadline)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(deadline-now()))
	held, ok := c.lock(ctx, call, name)
	if !ok {
		cancel()
		return nil, false
	}
	held = heldForRequest{held, cancel}
	if now() > deadline { // a library that is slow to give up gains nothing by it
		_ = held.Unlock() // the call has failed either way
		return nil, false
	}
	return held, true
}

// A heldForRequest keeps its request's context until Unlock, since rueidislock frees a lock when that ends.
type heldForRequest struct {
	locks.Held
	cancel context.CancelFunc
}

func (h heldForRequest) Unlock() error {
	defer h.cancel()
	return h.Held.Unlock()
}

// recordMiss counts a call that gave up in the window, as a grant counts if it comes in the window.
func (c *contest) recordMiss(asked, gaveUp int64, writes bool) {
	if gaveUp >= c.start.Load() {
		c.missed.Add(1)
		c.recordCutOff(gaveUp-asked, writes)
	}
}
