package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/manager"
)

// A Task is one message from a queue.
type Task struct {
	Customer string
	Body     string
}

// A Queue is your broker. It delivers a task again if its worker dies before Done or Requeue.
type Queue interface {
	// Next waits for a task.
	Next(ctx context.Context) (Task, error)

	// Done removes a task for good.
	Done(task Task)

	// Requeue delivers a task again later. The cause is manager.ErrNotAcquired if it only met a
	// busy customer, and that should not count as one of its attempts.
	Requeue(task Task, cause error)
}

const (
	taskWait  = 100 * time.Millisecond // the longest that a busy customer keeps a slot from the others
	taskLease = 3 * time.Second        // the longest that a killed worker blocks its customer
)

// Work handles tasks until ctx ends or m is closed. Run it once for each slot of the worker.
// In the whole fleet, one task runs for each customer at a time.
func Work(ctx context.Context, m *manager.Manager, queue Queue, handle func(context.Context, Task) error) error {
	for {
		task, err := queue.Next(ctx)
		if err != nil {
			return err
		}
		err = m.Do(ctx, "customer:"+task.Customer, func(ctx context.Context) error {
			return handle(ctx, task)
		}, manager.WithWait(taskWait), manager.WithRenewedLease(taskLease))
		if err == nil {
			queue.Done(task)
			continue
		}
		queue.Requeue(task, err)
		if ctx.Err() != nil || errors.Is(err, manager.ErrClosed) {
			return err
		}
	}
}
