package manager_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A recycledContext has a channel of its own, so package context follows it with a goroutine.
// It panics once its request is over.
type recycledContext struct {
	context.Context
	done chan struct{}
	over atomic.Bool
}

func (c *recycledContext) use() {
	if c.over.Load() {
		panic("the request is over")
	}
}

func (c *recycledContext) Done() <-chan struct{} { c.use(); return c.done }
func (c *recycledContext) Err() error            { c.use(); return nil }
func (c *recycledContext) Value(any) any         { c.use(); return nil }

func TestContextThatPanicsOnceItHasEndedOnlyEndsTheHolds(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	request := &recycledContext{Context: context.Background(), done: make(chan struct{})}
	one, err := m.Lock(request, "one")
	require.NoError(t, err)
	all, err := m.LockAll(request, []string{"a", "b"})
	require.NoError(t, err)
	contexts := []context.Context{one.Context(), all.Context()}

	request.over.Store(true)
	close(request.done)
	for _, ctx := range contexts {
		requireEnds(t, ctx, context.Canceled)
	}
	unlockEach(t, one, all)
}
