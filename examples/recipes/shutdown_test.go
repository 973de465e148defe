package recipes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A service has a worker id, and two requests that each hold a lock.
type service struct {
	redis    *managertest.Server
	m        *manager.Manager
	id       *manager.Hold
	server   *http.Server
	draining chan struct{} // is closed when Shutdown begins
	results  chan error    // has what Do returned to each request
}

func startService(t *testing.T, work func(context.Context, *service) error) *service {
	t.Parallel()
	s := &service{redis: managertest.NewServer(t), draining: make(chan struct{}), results: make(chan error, 2)}
	s.m = s.redis.Manager(manager.Config{})
	id, err := s.m.Lock(t.Context(), "worker:0")
	require.NoError(t, err)
	s.id = id

	var inside, requests sync.WaitGroup
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.results <- s.m.Do(r.Context(), r.URL.Path, func(ctx context.Context) error {
			inside.Done()
			return work(ctx, s)
		})
	}))
	t.Cleanup(web.Close)
	t.Cleanup(requests.Wait)
	s.server = web.Config
	s.server.RegisterOnShutdown(func() { close(s.draining) })
	for _, path := range []string{"/one", "/two"} {
		inside.Add(1)
		requests.Go(func() {
			response, err := web.Client().Get(web.URL + path)
			if assert.NoError(t, err) {
				assert.NoError(t, response.Body.Close())
			}
		})
	}
	inside.Wait()
	return s
}

func finishWhileDraining(ctx context.Context, s *service) error {
	<-s.draining
	return ctx.Err()
}

func TestShutdownLetsRequestsFinishAndLeavesNoLock(t *testing.T) {
	s := startService(t, finishWhileDraining)
	require.NoError(t, Shutdown(time.Minute, s.server, s.m, s.id))
	require.NoError(t, <-s.results)
	require.NoError(t, <-s.results)
	require.Empty(t, s.redis.Held())
}

func TestShutdownReportsALostHoldAndStillCloses(t *testing.T) {
	s := startService(t, finishWhileDraining)
	s.redis.Lose("worker:0")
	require.ErrorIs(t, Shutdown(time.Minute, s.server, s.m, s.id), manager.ErrLost)
	require.ErrorIs(t, s.m.Ping(t.Context()), manager.ErrClosed)
	require.Empty(t, s.redis.Held())
}

func TestShutdownFreesNothingUnderRequestsThatGoOn(t *testing.T) {
	finish := make(chan struct{})
	defer close(finish)
	s := startService(t, func(context.Context, *service) error {
		<-finish
		return nil
	})
	err := Shutdown(200*time.Millisecond, s.server, s.m, s.id)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "worker:0")
	require.Equal(t, []string{"/one", "/two", "worker:0"}, s.redis.Held())
}

func TestACoolDownOutlastsItsProcess(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		var sent atomic.Int32
		alertTwiceAndExit := func() {
			m := redis.Manager(manager.Config{})
			var callers sync.WaitGroup
			for range 2 {
				callers.Go(func() {
					assert.NoError(t, AlertOncePerHour(t.Context(), m, "disk", func(context.Context) error {
						sent.Add(1)
						return nil
					}))
				})
			}
			callers.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.NoError(t, m.Close(ctx))
			require.Zero(t, m.Stats().Lost)
		}

		alertTwiceAndExit()
		time.Sleep(59 * time.Minute)
		alertTwiceAndExit()
		require.EqualValues(t, 1, sent.Load())
		time.Sleep(2 * time.Minute)
		alertTwiceAndExit()
		require.EqualValues(t, 2, sent.Load())

		redis.Lose("alert:disk") // the cool-down is only as durable as its key
		alertTwiceAndExit()
		require.EqualValues(t, 3, sent.Load())
	})
}

// This is why the cool-down is a minimum hold.
func TestAFixedLeaseThatIsNeverUnlockedHoldsUpCloseAndCountsAsLost(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, redis *managertest.Server) {
		m := redis.Manager(manager.Config{})
		_, err := m.TryLock(t.Context(), "short", manager.WithFixedLease(time.Second))
		require.NoError(t, err)
		_, err = m.TryLock(t.Context(), "long", manager.WithFixedLease(time.Hour))
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		require.EqualValues(t, 1, m.Stats().Lost)

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		require.ErrorIs(t, m.Close(ctx), context.DeadlineExceeded)
	})
}
