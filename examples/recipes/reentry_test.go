package recipes

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// These tests hold the table of contexts in docs/usage.md to the code.

// A background is a goroutine that asks for the lock that its parent holds.
type background struct {
	inside chan context.Context // has its function's context, once it has the lock
	finish chan struct{}        // is closed to let that function return
	result chan error
}

func inBackground(ctx context.Context, m *manager.Manager, opts ...manager.Option) background {
	b := background{inside: make(chan context.Context, 1), finish: make(chan struct{}), result: make(chan error, 1)}
	go func() {
		b.result <- m.Do(ctx, "stock", func(ctx context.Context) error {
			b.inside <- ctx
			<-b.finish
			return nil
		}, opts...)
	}()
	time.Sleep(5 * time.Second)
	return b
}

func (b background) end() error {
	close(b.finish)
	return <-b.result
}

func eachReentry(t *testing.T, test func(t *testing.T, redis *managertest.Server, hold *manager.Hold, start func() background)) {
	t.Parallel()
	for name, start := range map[string]func(context.Context, *manager.Manager) background{
		"WithoutCancel": func(ctx context.Context, m *manager.Manager) background {
			return inBackground(context.WithoutCancel(ctx), m)
		},
		"WithDetached": func(ctx context.Context, m *manager.Manager) background {
			return inBackground(ctx, m, manager.WithDetached())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
				m := redis.Manager(manager.Config{})
				hold, err := m.Lock(t.Context(), "stock")
				require.NoError(t, err)
				test(t, redis, hold, func() background { return start(hold.Context(), m) })
			})
		})
	}
}

func TestAGoroutineThatReentersRunsBesideTheHolderAndKeepsTheLock(t *testing.T) {
	eachReentry(t, func(t *testing.T, redis *managertest.Server, hold *manager.Hold, start func() background) {
		first, second := start(), start()
		require.Len(t, first.inside, 1)
		require.Empty(t, second.inside, "two that re-enter alternate")
		require.NoError(t, first.end())
		ctx := <-second.inside

		require.NoError(t, hold.Unlock())
		time.Sleep(time.Minute)
		require.NoError(t, ctx.Err())
		require.Equal(t, []string{"stock"}, redis.Held())
		require.NoError(t, second.end())
		require.Empty(t, redis.Held())
	})
}

func TestAGoroutineThatReentersSharesTheLoss(t *testing.T) {
	eachReentry(t, func(t *testing.T, redis *managertest.Server, hold *manager.Hold, start func() background) {
		early := start()
		ctx := <-early.inside
		redis.Lose("stock")
		<-ctx.Done()
		assert.ErrorIs(t, early.end(), manager.ErrLost)
		assert.ErrorIs(t, start().end(), manager.ErrLost, "one that comes after the loss")
		assert.ErrorIs(t, hold.Unlock(), manager.ErrLost)
	})
}

func TestAGoroutineFromDetachWaitsAndOutlivesTheLoss(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		m := redis.Manager(manager.Config{})
		hold, err := m.Lock(t.Context(), "stock")
		require.NoError(t, err)
		waiter := inBackground(manager.Detach(hold.Context()), m)
		require.Empty(t, waiter.inside)

		redis.Lose("stock")
		require.ErrorIs(t, hold.Unlock(), manager.ErrLost)
		require.NoError(t, (<-waiter.inside).Err())
		require.NoError(t, waiter.end())
	})
}
