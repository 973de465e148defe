package manager_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// Redis 7.2.0 to 7.2.4 gave a command a round Lua number with an exponent.
func TestLongRoundLeases(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	for lease := 1000 * time.Second; lease < 365*24*time.Hour; lease *= 10 {
		for _, kind := range []manager.Option{nil, manager.WithNote("why"), manager.WithShared()} {
			require.NoError(t, lock(t, m, "job", manager.WithFixedLease(lease), kind).Unlock())
		}
	}
}

func (s suite) WatchdogKeepsTheLock(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job", manager.WithFixedLease(never), manager.WithRenewedLease(shortLease))
	require.LessOrEqual(t, status(t, b, "job").TTL, shortLease)
	waiter := queueUp(t, b, "job", manager.WithRenewedLease(shortLease)) // its lease is no limit on its wait
	select {
	case <-h.Context().Done():
		require.FailNow(t, "the hold ended")
	case <-waiter:
		require.FailNow(t, "the wait ended")
	case <-time.After(2 * shortLease):
	}
	require.NoError(t, h.Unlock())
	granted(t, waiter)
}

func (s suite) FixedLeaseEndsAndItsHolderIsToldFirst(t *testing.T) {
	slow(t)
	a, b := s.pair(t, manager.Config{Recheck: never})
	for _, next := range []*manager.Manager{a, b} {
		began := time.Now()
		h := lock(t, a, "job", manager.WithFixedLease(time.Second))
		later := lock(t, next, "job")
		require.GreaterOrEqual(t, time.Since(began), time.Second)
		requireOnly(t, h.Err(), manager.ErrLost)
		requireEnds(t, h.Context(), manager.ErrLost)
		requireOnly(t, h.Extend(t.Context(), time.Minute), manager.ErrLost)
		requireOnly(t, h.Unlock(), manager.ErrLost)
		requireOnly(t, h.Unlock(), manager.ErrReleased)
		require.NoError(t, later.Unlock())
	}
	s.awaitClean(t, a, b)
}

func (s suite) ExtendLengthensAndNeverShortens(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "job", manager.WithFixedLease(time.Second))
	ctx := h.Context()
	require.NoError(t, h.Extend(t.Context(), never))
	require.NoError(t, h.Extend(t.Context(), 10*time.Millisecond))
	require.Greater(t, status(t, b, "job").TTL, never-patience)
	requireKeptOut(t, b, "job", shortLease)
	require.NoError(t, ctx.Err())

	next := queueUp(t, a, "job", manager.WithFixedLease(time.Second))
	require.NoError(t, h.Unlock())
	granted(t, next)
	require.LessOrEqual(t, status(t, b, "job").TTL, time.Second, "the next holder does not inherit the hour")
}

func (s suite) RemovedKeyIsNoticed(t *testing.T) {
	m := s.open(t, manager.Config{})
	renewed := lock(t, m, "renewed", manager.WithRenewedLease(3*time.Second))
	fixed := lock(t, m, "fixed", manager.WithFixedLease(time.Minute))
	s.remove(t, "renewed")
	s.remove(t, "fixed")
	requireEnds(t, renewed.Context(), manager.ErrLost)
	requireOnly(t, fixed.Extend(t.Context(), never), manager.ErrLost)
	require.EqualValues(t, 2, m.Stats().Lost)
	s.awaitClean(t, m)
}

func (s suite) WaiterNeedsNoMessage(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: 200 * time.Millisecond})
	lock(t, a, "deleted", manager.WithFixedLease(never))
	s.awaitEverywhere(t, "deleted")
	waiter := queueUp(t, b, "deleted")
	crash(t, a) // or on Redlock it could put the key back
	s.do(t, "DEL", "deleted")
	granted(t, waiter)

	s.do(t, "SET", "expires", "a redsync lock", "PX", "500")
	lock(t, s.open(t, manager.Config{Recheck: never}), "expires")
}

func (s suite) TokensRise(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	var last int64 // guarded by the lock alone
	rise := func(ctx context.Context) error {
		token := manager.FromContext(ctx, "job").Fence()
		assert.Greater(t, token, atomic.SwapInt64(&last, token))
		assert.Less(t, token, int64(1)<<53)
		return nil
	}
	for range 2 {
		var callers sync.WaitGroup
		for i := range 40 {
			callers.Go(func() {
				for range 10 {
					assert.NoError(t, []*manager.Manager{a, b}[i%2].Do(t.Context(), "job", rise, manager.WithFence()))
				}
			})
		}
		callers.Wait()
		awaitIdle(t, a, b)
		counter := scripts.CounterKey(s.prefix + "job")
		for _, key := range s.keys() {
			eventually(t, "only the counter is left", func() bool { return key == counter || !slices.Contains(s.keys(), key) })
		}
		s.doKey(t, "DEL", counter)
	}
	require.Positive(t, a.Stats().LocalHandoffs)
}

func (s suite) BrokenCounterFailsOnlyFencedCallers(t *testing.T) {
	m := s.open(t, manager.Config{})
	s.doKey(t, "SET", scripts.CounterKey(s.prefix+"job"), "nine")
	h := lock(t, m, "job")
	fenced, plain := queueUp(t, m, "job", manager.WithFence()), queueUp(t, m, "job")
	require.NoError(t, h.Unlock())
	requireOnly(t, receive(t, fenced).err, manager.ErrInvalid)
	granted(t, plain)
}

func (s suite) MinHoldOutlastsUnlockAndClose(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h := lock(t, a, "long", manager.WithMinHold(never))
	waiter := queueUp(t, a, "long", manager.WithMinHold(never))
	require.NoError(t, h.Unlock())
	requireTaken(t, a, "long")
	requireTaken(t, b, "long")
	require.NoError(t, a.Close(t.Context()))
	requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
	require.Greater(t, status(t, b, "long").TTL, never-patience)

	began := time.Now()
	require.NoError(t, b.Do(t.Context(), "short", nothing, manager.WithMinHold(500*time.Millisecond)))
	lock(t, b, "short")
	require.GreaterOrEqual(t, time.Since(began), 500*time.Millisecond)
}

func (s suite) MinHoldRunsAJobOnce(t *testing.T) {
	var runs atomic.Int64
	var fleet sync.WaitGroup
	for i := range 20 {
		m := s.open(t, manager.Config{})
		fleet.Go(func() {
			time.Sleep(time.Duration(i) * 20 * time.Millisecond) // their clocks differ
			err := m.Do(t.Context(), "job", func(context.Context) error {
				runs.Add(1)
				time.Sleep(5 * time.Millisecond)
				return nil
			}, manager.WithWait(0), manager.WithMinHold(time.Minute))
			if err != nil {
				assert.ErrorIs(t, err, manager.ErrNotAcquired)
			}
		})
	}
	fleet.Wait()
	require.EqualValues(t, 1, runs.Load())
}

func TestFailedExtendLeavesTheHoldAsItWas(t *testing.T) {
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: 500 * time.Millisecond})
	h := lock(t, a, "job", manager.WithFixedLease(time.Minute))
	proxy.Refuse()
	requireOnly(t, h.Extend(t.Context(), never), manager.ErrUnavailable)
	require.NoError(t, h.Err())
	proxy.Heal()
	eventually(t, "the last refused dial is over", func() bool { return a.Ping(t.Context()) == nil })
	require.NoError(t, h.Extend(t.Context(), never))
}

func TestExtendThatMeetsUnlockIsNoLoss(t *testing.T) {
	slow(t)
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	for range 500 {
		h, extended := lock(t, m, "job"), make(chan error)
		go func() { extended <- h.Extend(t.Context(), never) }()
		require.NoError(t, h.Unlock())
		require.NotErrorIs(t, receive(t, extended), manager.ErrLost)
	}
}

func TestExtendAsksRedisThoughTheLeaseIsLongEnough(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	a, b := reachable(t, open(t, manager.Config{}, server.URL())), open(t, manager.Config{}, server.URL())
	h := lock(t, a, "job", manager.WithFixedLease(never))
	do(t, server, "DEL", "job")
	lock(t, b, "job")
	requireOnly(t, h.Extend(t.Context(), time.Minute), manager.ErrLost)
}

func TestLeaseThatTheLinkCannotMeetFailsOnlyItsCaller(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, b, "job")
		hasty := w.queueUp(a, "job", manager.WithFixedLease(roundTrip/2))
		behind := w.queueUp(a, "job", manager.WithFixedLease(never)) // too long for one grant to serve both
		require.NoError(t, h.Unlock())
		require.Less(t, timed(func() { granted(t, behind) }), 10*roundTrip)
		err := receive(t, hasty).err
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "used up the lease")
	})
}
