//go:build redisson

package redisson_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/overlap"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// workerVariable holds an order, and makes the test binary a worker.
const workerVariable = "ACTORLOCK_TEST_WORKER"

const (
	workers    = 3
	goroutines = 4 // in each worker
)

// An order tells a worker process which lock to keep busy.
type order struct {
	URLs    []string
	Name    string
	Fenced  bool
	Who     string
	Witness witness
}

// startWorkers starts processes that keep a lock busy until stop, and returns once each has held it.
func (f *fleet) startWorkers(t *testing.T, name string, fenced bool, w witness) (stop func()) {
	t.Helper()
	var running []*redistest.PipedChild
	stop = sync.OnceFunc(func() {
		for _, child := range running {
			assert.NoError(t, child.Input.Close())
		}
		for _, child := range running {
			assert.NoError(t, child.Wait())
			child.Close()
		}
	})
	t.Cleanup(stop)
	for i := range workers {
		text, err := json.Marshal(order{f.urls, name, fenced, fmt.Sprint("go", i), w})
		require.NoError(t, err)
		cmd := redistest.SelfCommand(workerVariable, string(text))
		cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
		child, err := redistest.StartPipedChild(cmd)
		require.NoError(t, err)
		running = append(running, child)
	}
	w.await(t, workers, 1, 0)
	return stop
}

// work carries out an order, with the default Config, until standard input ends.
func work(text string) error {
	var o order
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	m, err := openManager(o.URLs, manager.Config{})
	if err != nil {
		return err
	}
	opts := []manager.Option{manager.WithWait(patience)}
	if o.Fenced {
		opts = append(opts, manager.WithFence())
	}

	stop := repeat(goroutines, func(int) error {
		return m.Do(context.Background(), o.Name, func(ctx context.Context) error {
			return o.Witness.record(overlap.Visit{Who: o.Who, Token: manager.FromContext(ctx, o.Name).Fence()})
		}, opts...)
	})
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, stop(), m.Close(context.Background()))
}

// repeat calls step over and over on each of n goroutines, until it fails or stop is called.
func repeat(n int, step func(i int) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	errs := make([]error, n)
	var loops sync.WaitGroup
	for i := range n {
		loops.Go(func() {
			for errs[i] == nil && ctx.Err() == nil {
				errs[i] = step(i)
			}
		})
	}
	return func() error {
		cancel()
		loops.Wait()
		return errors.Join(errs...)
	}
}
