package recipes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A memoryQueue puts a requeued task at its back.
type memoryQueue struct {
	ready chan Task
	done  chan Task
}

func queueOf(tasks ...Task) memoryQueue {
	q := memoryQueue{ready: make(chan Task, len(tasks)), done: make(chan Task, len(tasks))}
	for _, task := range tasks {
		q.ready <- task
	}
	return q
}

func (q memoryQueue) Next(ctx context.Context) (Task, error) {
	select {
	case task := <-q.ready:
		return task, nil
	case <-ctx.Done():
		return Task{}, ctx.Err()
	}
}

func (q memoryQueue) Done(task Task)             { q.done <- task }
func (q memoryQueue) Requeue(task Task, _ error) { q.ready <- task }

func (q memoryQueue) nextDone(t *testing.T) Task {
	t.Helper()
	select {
	case task := <-q.done:
		return task
	case <-time.After(20 * time.Second): // less than the default lease
		require.FailNow(t, "no task was done")
		return Task{}
	}
}

// startSlots runs a worker with two slots until the test ends.
func startSlots(t *testing.T, m *manager.Manager, queue Queue, handle func(context.Context, Task) error) {
	var slots sync.WaitGroup
	for range 2 {
		slots.Go(func() { assert.ErrorIs(t, Work(t.Context(), m, queue, handle), context.Canceled) })
	}
	t.Cleanup(slots.Wait)
}

const doomedWorkerVariable = "RECIPES_DOOMED_WORKER"

// workUntilKilled is the other process. It begins a task for acme, and never finishes it.
func workUntilKilled(url string) error {
	m, err := manager.Open(url, manager.Config{})
	if err != nil {
		return err
	}
	return Work(context.Background(), m, queueOf(Task{Customer: "acme"}), func(context.Context, Task) error {
		fmt.Println("working")
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends only if the test has died
		os.Exit(1)
		return nil
	})
}

func TestAKilledWorkerBlocksOnlyItsCustomerAndOnlyForItsLease(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a real lease")
	}
	t.Parallel()
	url := redistest.NewServer(t).URL()
	doomed := exec.Command(os.Args[0])
	doomed.Env = append(os.Environ(), doomedWorkerVariable+"="+url)
	doomed.Stderr = os.Stderr
	_, err := doomed.StdinPipe()
	require.NoError(t, err)
	output, err := doomed.StdoutPipe()
	require.NoError(t, err)
	child, err := redistest.StartChild(doomed)
	require.NoError(t, err)
	t.Cleanup(child.Kill)
	require.True(t, bufio.NewScanner(output).Scan(), "it has begun its task")
	child.Kill()

	// Acme's tasks come first, and are enough to fill every slot.
	queue := queueOf(Task{Customer: "acme"}, Task{Customer: "acme"}, Task{Customer: "globex"}, Task{Customer: "initech"})
	startSlots(t, open(t, url), queue, func(context.Context, Task) error { return nil })
	var order []string
	for range 4 {
		order = append(order, queue.nextDone(t).Customer)
	}
	require.ElementsMatch(t, []string{"globex", "initech"}, order[:2])
	require.Equal(t, []string{"acme", "acme"}, order[2:])
}

func TestACustomerHasOneTaskAtATime(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		queue := queueOf(Task{"acme", "1"}, Task{"acme", "2"}, Task{"acme", "3"}, Task{"acme", "4"})
		var running atomic.Int32
		handle := func(ctx context.Context, _ Task) error {
			assert.EqualValues(t, 1, running.Add(1))
			defer running.Add(-1)
			sleep(ctx, taskLease+time.Second)
			return ctx.Err()
		}
		startSlots(t, redis.Manager(manager.Config{}), queue, handle)
		startSlots(t, redis.Manager(manager.Config{}), queue, handle)
		var bodies []string
		for range 4 {
			bodies = append(bodies, queue.nextDone(t).Body)
		}
		require.ElementsMatch(t, []string{"1", "2", "3", "4"}, bodies)
	})
}

func TestATaskThatLosesItsLockRunsAgain(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		queue := queueOf(Task{Customer: "acme"})
		var runs atomic.Int32
		startSlots(t, redis.Manager(manager.Config{}), queue, func(ctx context.Context, _ Task) error {
			if runs.Add(1) == 1 {
				redis.Lose("customer:acme")
				assert.ErrorIs(t, context.Cause(ctx), manager.ErrLost)
			}
			return nil // even if the handler has not noticed
		})
		queue.nextDone(t)
		require.EqualValues(t, 2, runs.Load())
	})
}
