package manager_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func (s suite) OneHolder(t *testing.T) {
	var log logbook
	// With no recheck, one lost wake-up would stop the test.
	cfg := manager.Config{Recheck: never, Logger: log.logger()}
	a, b := s.pair(t, cfg)
	cfg.Turn = -1
	c := s.open(t, cfg)

	managers := []*manager.Manager{a, b, c}
	contend(t, managers, 20, 5)
	contend(t, managers, 20, 2, manager.WithFixedLease(time.Minute))
	require.Positive(t, a.Stats().LocalHandoffs)
	require.Zero(t, c.Stats().LocalHandoffs)
	s.awaitClean(t, managers...)
	require.Empty(t, log.String(), "a healthy manager is silent")
}

func (s suite) TryLockAndWait(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	h, err := a.TryLock(t.Context(), "job")
	require.NoError(t, err)
	require.Zero(t, h.Fence())
	requireTaken(t, a, "job")
	requireTaken(t, b, "job")
	_, err = b.Lock(t.Context(), "job", manager.WithWait(-time.Second))
	requireOnly(t, err, manager.ErrNotAcquired)

	for _, m := range []*manager.Manager{a, b} {
		began := time.Now()
		_, err = m.TryLock(t.Context(), "job", manager.WithWait(700*time.Millisecond))
		requireOnly(t, err, manager.ErrNotAcquired)
		require.GreaterOrEqual(t, time.Since(began), 700*time.Millisecond)
		require.Equal(t, m == a, strings.Contains(err.Error(), "in this process"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
	defer cancel()
	_, err = b.Lock(ctx, "job")
	requireOnly(t, err, manager.ErrNotAcquired)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	awaitIdle(t, b)
	require.NoError(t, h.Unlock())
	requireFree(t, b, "job")
	s.awaitClean(t, a, b)
}

func (s suite) UnlockTwiceFreesNoLaterHold(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	first := lock(t, a, "job")
	unlocked := make(chan error)
	go func() { unlocked <- first.Unlock() }()
	require.NoError(t, receive(t, unlocked))
	requireEnds(t, first.Context(), manager.ErrReleased)

	second := lock(t, a, "job")
	requireOnly(t, first.Unlock(), manager.ErrReleased)
	requireOnly(t, first.Err(), manager.ErrReleased)
	requireOnly(t, first.Extend(t.Context(), time.Minute), manager.ErrReleased)
	require.NoError(t, second.Err())
	requireTaken(t, b, "job")
}

func (s suite) ContextNeverReleases(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	ctx, cancel := context.WithCancel(t.Context())
	h, err := a.Lock(ctx, "job")
	require.NoError(t, err)
	cancel()
	requireEnds(t, h.Context(), context.Canceled)
	require.NoError(t, h.Err())

	waiter := queueUp(t, b, "job")
	require.Empty(t, waiter)
	require.NoError(t, h.Unlock(), "a dead context does not stop the release")
	granted(t, waiter)
}

func (s suite) CancelledContextTakesNothing(t *testing.T) {
	m := s.open(t, manager.Config{})
	_, err := m.Lock(cancelled(), "job")
	requireOnly(t, err, context.Canceled)
	require.Zero(t, m.Stats().RedisCalls)
}

func (s suite) GrantsThatCrossCancellationsAreUndone(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	var w witness
	var callers sync.WaitGroup
	for _, m := range []*manager.Manager{a, a, b} {
		callers.Go(func() {
			for range 200 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(rand.N(2*time.Millisecond), cancel)
				if err := m.Do(ctx, "job", w.visit); err != nil {
					assert.ErrorIs(t, err, context.Canceled)
				}
			}
		})
	}
	callers.Wait()
	require.Zero(t, w.overlaps.Load())
	s.awaitClean(t, a, b)
}

func (s suite) DoUnlocksAndReportsLoss(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	errWork := errors.New("work failed")
	require.Equal(t, errWork, a.Do(t.Context(), "job", func(ctx context.Context) error {
		require.NoError(t, manager.FromContext(ctx, "job").Err())
		requireTaken(t, b, "job")
		return errWork
	}))
	require.PanicsWithValue(t, "boom", func() {
		_ = a.Do(t.Context(), "job", func(context.Context) error { panic("boom") })
	})
	requireFree(t, b, "job")

	err := a.Do(t.Context(), "gone", func(context.Context) error {
		s.remove(t, "gone")
		return errWork
	})
	require.ErrorIs(t, err, errWork)
	require.ErrorIs(t, err, manager.ErrLost)
}

func (s suite) FirstComeFirstServed(t *testing.T) {
	m := s.open(t, manager.Config{})
	h := lock(t, m, "job")
	terms := [][]manager.Option{nil, nil, {manager.WithFixedLease(time.Minute)}, {manager.WithRenewedLease(time.Minute)}}
	var waiters []<-chan attempt
	for i := range 12 {
		waiters = append(waiters, queueUp(t, m, "job", terms[i%len(terms)]...))
	}
	for _, waiter := range waiters {
		require.NoError(t, h.Unlock())
		requireTaken(t, m, "job")
		h = granted(t, waiter)
	}
}

func (s suite) ProcessesTakeTurnsInArrivalOrder(t *testing.T) {
	cfg := manager.Config{Recheck: never, Turn: -1}
	first, barger := s.pair(t, cfg)
	h := lock(t, first, "job")
	again := queueUp(t, first, "job") // came first, but its process has had its turn
	var waiters []<-chan attempt
	for range 4 {
		waiters = append(waiters, queueUp(t, s.open(t, cfg), "job"))
	}
	for _, waiter := range append(waiters, again) {
		require.NoError(t, h.Unlock())
		requireTaken(t, barger, "job")
		h = granted(t, waiter)
	}
}

func (s suite) BusyProcessStarvesNobody(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	ctx, stop := context.WithCancel(t.Context())
	var w witness
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for range 50 {
		callers.Go(func() {
			for a.Do(ctx, "job", w.visit) == nil {
			}
		})
	}
	eventually(t, "the crowd is busy", func() bool { return a.Stats().LocalHandoffs > 50 })
	for range 5 {
		require.NoError(t, b.Do(t.Context(), "job", w.visit, manager.WithWait(patience)))
	}
	require.Zero(t, w.overlaps.Load())
}

func (s suite) QueueHasALimit(t *testing.T) {
	m := s.open(t, manager.Config{MaxWaiters: 2})
	h := lock(t, m, "job")
	first, _ := queueUp(t, m, "job"), queueUp(t, m, "job")
	_, err := m.Lock(t.Context(), "job")
	requireOnly(t, err, manager.ErrQueueFull)
	require.ErrorContains(t, err, "Config.MaxWaiters is 2")
	require.NoError(t, h.Unlock())
	granted(t, first)
}

func (s suite) StatusAndForceUnlock(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	require.NoError(t, a.Ping(t.Context()))
	require.Equal(t, manager.Status{}, status(t, a, "job"))
	removed, err := a.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	require.False(t, removed)

	h := lock(t, a, "job")
	s.awaitEverywhere(t, "job")
	waiter := queueUp(t, b, "job")
	got := status(t, b, "job")
	require.True(t, got.Locked)
	require.True(t, strings.HasPrefix(got.Owner, a.Stats().Process))
	require.Contains(t, got.Owner, fmt.Sprintf("/%d/", os.Getpid()))
	require.WithinDuration(t, time.Now(), got.Since, patience)
	require.InDelta(t, 30*time.Second, got.TTL, float64(patience))
	require.Equal(t, []int{1, 1}, []int{got.LocalWaiters, got.WaitingProcesses})

	removed, err = b.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	require.True(t, removed)
	next := granted(t, waiter)
	requireOnly(t, h.Unlock(), manager.ErrLost)
	requireTaken(t, a, "job")

	removed, err = b.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	require.True(t, removed)
	requireOnly(t, next.Err(), manager.ErrLost)
}

func (s suite) HarmsNoData(t *testing.T) {
	m := s.open(t, manager.Config{})
	s.do(t, "SET", "string", "precious")
	s.do(t, "HSET", "hash", "field", "precious")
	s.do(t, "RPUSH", "list", "precious")
	for _, name := range []string{"string", "hash", "list"} {
		_, err := m.Lock(t.Context(), name)
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, "no expiry")
		_, err = m.ForceUnlock(t.Context(), name)
		requireOnly(t, err, manager.ErrInvalid)
		awaitIdle(t, m)
		ttl, _ := s.do(t, "PTTL", name).AsInt64()
		require.EqualValues(t, -1, ttl)

		s.do(t, "PEXPIRE", name, "60000")
		requireTaken(t, m, name)
		require.True(t, status(t, m, name).Locked)
		require.NotContains(t, status(t, m, name).Owner, "precious")
	}
	value, _ := s.do(t, "GET", "string").ToString()
	require.Equal(t, "precious", value)
}

func (s suite) NamesAreData(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: never})
	holds := map[string]*manager.Hold{}
	waiters := map[string]<-chan attempt{}
	for _, name := range oddNames {
		h, err := a.TryLock(t.Context(), name)
		require.NoError(t, err, "%q is a lock of its own", name)
		holds[name], waiters[name] = h, queueUp(t, b, name)
	}
	for _, key := range s.keys() {
		require.True(t, strings.HasPrefix(key, s.prefix), "one ACL pattern covers %q", key)
	}
	for _, name := range oddNames {
		require.Empty(t, waiters[name])
		require.NoError(t, holds[name].Unlock())
		require.NoError(t, granted(t, waiters[name]).Unlock())
	}
	s.awaitClean(t, a, b)
}

func (s suite) CloseSeesHoldersOut(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: shortLease})
	h := lock(t, a, "mine")
	lock(t, b, "theirs")
	waiters := []<-chan attempt{queueUp(t, a, "mine"), queueUp(t, a, "theirs")}
	closed := make(chan error, 2)
	for range 2 {
		go func() { closed <- a.Close(context.Background()) }()
	}

	for _, waiter := range waiters {
		requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
	}
	requireEnds(t, h.Context(), manager.ErrClosed)
	_, err := a.Lock(t.Context(), "new")
	requireOnly(t, err, manager.ErrClosed)
	_, err = a.Status(t.Context(), "mine")
	requireOnly(t, err, manager.ErrClosed)
	require.NoError(t, a.Do(h.Context(), "mine", nothing), "re-entry")

	requireKeptOut(t, b, "mine", shortLease*3/2)
	require.NoError(t, h.Err(), "still renewed")
	require.Empty(t, closed)
	require.NoError(t, h.Unlock())
	require.NoError(t, receive(t, closed))
	require.NoError(t, receive(t, closed))
	lock(t, b, "mine")
}

func (s suite) CloseInAHurryLeavesLocksToExpire(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: shortLease})
	h, long := lock(t, a, "job"), lock(t, a, "long", manager.WithFixedLease(never))
	require.ErrorIs(t, a.Close(cancelled()), context.Canceled)
	require.NoError(t, a.Close(t.Context()))
	requireOnly(t, long.Unlock(), manager.ErrClosed)
	requireTaken(t, b, "long")

	lock(t, b, "job")
	requireOnly(t, h.Err(), manager.ErrLost)
	requireOnly(t, h.Unlock(), manager.ErrLost)
}
