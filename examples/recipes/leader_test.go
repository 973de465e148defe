package recipes

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// An election counts the leaders among its candidates.
type election struct {
	candidates sync.WaitGroup
	leaders    atomic.Int32 // now
	terms      atomic.Int32 // so far
}

func (e *election) join(ctx context.Context, m *manager.Manager, address string) {
	e.candidates.Go(func() {
		Campaign(ctx, m, address, func(ctx context.Context) error {
			e.terms.Add(1)
			e.leaders.Add(1)
			defer e.leaders.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		})
	})
}

func TestThereIsALeaderAfterMoreLossesThanCandidates(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		ctx, stop := context.WithCancel(t.Context())
		a, b := redis.Manager(manager.Config{}), redis.Manager(manager.Config{})
		var e election
		e.join(ctx, a, "a:1")
		e.join(ctx, a, "a:2")
		e.join(ctx, b, "b:1")

		for losses := range 7 {
			time.Sleep(3 * time.Second)
			assert.EqualValues(t, 1, e.leaders.Load())
			assert.EqualValues(t, losses+1, e.terms.Load())
			redis.Lose("leader")
		}
		stop()
		e.candidates.Wait()
		require.Empty(t, redis.Held())
	})
}

func TestThereIsALeaderAfterAnOutageThatEndsEveryWait(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		a, b := redis.Manager(manager.Config{}), redis.Manager(manager.Config{})
		var e election
		e.join(t.Context(), a, "a:1")
		e.join(t.Context(), b, "b:1")
		time.Sleep(time.Second)

		redis.Down()
		time.Sleep(45 * time.Second)
		assert.Zero(t, e.leaders.Load())
		redis.Up()
		time.Sleep(10 * time.Second)
		assert.EqualValues(t, 1, e.leaders.Load())

		require.NoError(t, a.Close(t.Context()))
		require.NoError(t, b.Close(t.Context()))
		e.candidates.Wait()
	})
}
