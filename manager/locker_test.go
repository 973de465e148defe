package manager_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/actorlock/actorlock/manager"
)

// goLocker calls a Locker's Lock in the background.
func goLocker(ctx context.Context, l *manager.Locker, name string) <-chan error {
	c := make(chan error, 1)
	go func() { c <- l.Lock(ctx, name) }()
	return c
}

// requireStillWaiting lets a second pass on a virtual clock.
func requireStillWaiting(t *testing.T, callers ...<-chan error) {
	t.Helper()
	time.Sleep(time.Second)
	synctest.Wait()
	for _, c := range callers {
		require.Empty(t, c)
	}
}

func requireLockerTaken(t *testing.T, l *manager.Locker, name string) {
	t.Helper()
	got, err := l.TryLock(t.Context(), name)
	require.NoError(t, err)
	require.False(t, got)
}

func TestLockerAdmitsNobodyUntilAnEndedHoldIsUnlocked(t *testing.T) {
	t.Parallel()
	for how, c := range map[string]struct {
		end  func(*logged, *manager.Hold)
		want error
	}{
		"its key is removed": {func(m *logged, _ *manager.Hold) { m.server.Lose("job") }, manager.ErrLost},
		"its lease runs out": {func(_ *logged, h *manager.Hold) { time.Sleep(time.Until(h.Deadline())) }, manager.ErrLost},
		"it is unlocked":     {func(_ *logged, h *manager.Hold) { _ = h.Unlock() }, manager.ErrReleased},
	} {
		t.Run(how, func(t *testing.T) {
			withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
				l := m.Locker(manager.WithFixedLease(10*time.Second), manager.WithMinHold(time.Millisecond))
				require.NoError(t, l.Lock(t.Context(), "job"))
				first := l.Hold("job")
				early := goLocker(t.Context(), l, "job")
				requireStillWaiting(t, early)

				c.end(m, first)
				requireStillWaiting(t, early)
				calls := m.Stats().RedisCalls
				requireLockerTaken(t, l, "job")
				requireStillWaiting(t, early)
				require.Equal(t, calls, m.Stats().RedisCalls)
				require.Zero(t, m.Stats().Actors)
				require.Empty(t, m.server.Held())
				require.Same(t, first, l.Hold("job"))

				requireOnly(t, l.Unlock(t.Context(), "job"), c.want)
				require.NoError(t, receive(t, early))
				require.NoError(t, l.Hold("job").Err())
				require.NoError(t, l.Unlock(t.Context(), "job"))
				require.EqualValues(t, 2, m.Stats().Acquired, "a call counts once, however often it queued")
			})
		})
	}
}

func TestLockerEndsAWaitBehindALostHold(t *testing.T) {
	withLog(t, manager.Config{MaxWaiters: 2}, func(t *testing.T, m *logged) {
		l := m.Locker(manager.WithWait(5*time.Second), manager.WithNote("why"))
		_ = l.Lock(t.Context(), "job")
		site := lineAbove()
		bounded := goLocker(t.Context(), l, "job")
		time.Sleep(2 * time.Second)
		m.server.Lose("job")
		require.Equal(t, 3*time.Second, timed(func() {
			requireBlames(t, receive(t, bounded), "", "has not unlocked", site, `"why"`)
		}))

		ctx, cancel := context.WithCancel(t.Context())
		given, closed := goLocker(ctx, l, "job"), goLocker(t.Context(), l, "job")
		requireStillWaiting(t, given, closed)
		requireOnly(t, l.Lock(t.Context(), "job"), manager.ErrQueueFull)
		require.Zero(t, timed(func() {
			cancel()
			require.ErrorIs(t, receive(t, given), context.Canceled)
			require.ErrorIs(t, errorOf(l.TryLock(ctx, "job")), context.Canceled)

			require.NoError(t, m.Close(t.Context()))
			requireOnly(t, receive(t, closed), manager.ErrClosed)
			requireOnly(t, errorOf(l.TryLock(t.Context(), "job")), manager.ErrClosed)
		}))
		requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrLost)
	})
}

func TestLockerKeepsItsHoldThroughCancellationAndClose(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		l := m.Locker()
		request, end := context.WithCancel(t.Context())
		require.NoError(t, l.Lock(request, "job"))
		given, closed := goLocker(request, l, "job"), goLocker(t.Context(), l, "job")
		requireStillWaiting(t, given, closed)
		end()
		require.ErrorIs(t, receive(t, given), context.Canceled)
		require.NoError(t, l.Hold("job").Context().Err())

		closing := make(chan error, 1)
		go func() { closing <- m.Close(t.Context()) }()
		requireOnly(t, receive(t, closed), manager.ErrClosed)
		requireEnds(t, l.Hold("job").Context(), manager.ErrClosed)
		requireStillWaiting(t, closing)
		require.Equal(t, []string{"job"}, m.server.Held())

		require.NoError(t, l.Unlock(request, "job"))
		require.Empty(t, m.server.Held())
		require.NoError(t, receive(t, closing))
	})
}

func TestLockerClearsANameWhateverUnlockReturns(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		l := m.Locker()
		require.NoError(t, l.Lock(t.Context(), "job"))
		m.server.Down()
		got, err := l.TryLock(t.Context(), "other")
		require.False(t, got)
		requireOnly(t, err, manager.ErrUnavailable)
		requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrUnavailable)
		require.Nil(t, l.Hold("job"))
		m.server.Up()
		require.NoError(t, l.Lock(t.Context(), "job"))
	})
}

func TestLockerSharesTheQueueAndItsHandoffs(t *testing.T) {
	withLog(t, manager.Config{Turn: time.Minute}, func(t *testing.T, m *logged) {
		l := m.Locker()
		require.NoError(t, l.Lock(t.Context(), "job"))
		plain := goLock(t.Context(), m.Manager, "job")
		synctest.Wait()
		last := goLocker(t.Context(), l, "job")
		synctest.Wait()
		require.Equal(t, 2, m.Stats().Waiters)

		require.NoError(t, l.Unlock(t.Context(), "job"))
		h := granted(t, plain)
		requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrInvalid) // though a caller waits
		require.Nil(t, l.Hold("job"))
		unlockEach(t, h)
		require.NoError(t, receive(t, last))
		require.EqualValues(t, 2, m.Stats().LocalHandoffs)
	})
}

func TestLockerDoesNotReenterAndItsTryDoesNotWait(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		l := m.Locker(manager.WithWait(time.Second))
		require.NoError(t, l.Lock(t.Context(), "its own"))
		for name, h := range map[string]*manager.Hold{"its own": l.Hold("its own"), "another's": lock(t, m.Manager, "another's")} {
			require.Equal(t, time.Second, timed(func() { requireOnly(t, l.Lock(h.Context(), name), manager.ErrNotAcquired) }))
			require.Zero(t, timed(func() { requireLockerTaken(t, l, name) }))
		}
	})
}

func TestLockerRefusesWhatItCannotDo(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		for _, opt := range []manager.Option{manager.WithShared(), manager.WithLimit(1), manager.WithWeight(1), manager.WithFixedLease(1)} {
			requireOnly(t, m.Locker(opt).Lock(t.Context(), "job"), manager.ErrInvalid)
			requireOnly(t, errorOf(m.Locker(opt).TryLock(t.Context(), "job")), manager.ErrInvalid)
		}
		requireOnly(t, m.Locker().Lock(t.Context(), ""), manager.ErrInvalid)
		require.Zero(t, m.Stats().RedisCalls)
	})
}

func TestLockerWarnsOfALostHoldThatIsNotUnlocked(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		l := m.Locker(manager.WithFixedLease(time.Second))
		_ = l.Lock(t.Context(), "forgotten")
		site := lineAbove()
		require.NoError(t, l.Lock(t.Context(), "late"))
		time.Sleep(time.Second)
		requireOnly(t, l.Unlock(t.Context(), "late"), manager.ErrLost)
		m.requireOneWarning(t, "not unlocked", "name=forgotten", site, "Locker admits nobody")
	})
}

func TestLockerForgetsAnIdleName(t *testing.T) {
	withLog(t, manager.Config{LongHold: -1}, func(t *testing.T, m *logged) {
		l, rival := m.Locker(), m.server.Manager(manager.Config{})
		uses := []func(name string){
			func(name string) {
				require.NoError(t, l.Lock(t.Context(), name))
				require.NoError(t, l.Unlock(t.Context(), name))
			},
			func(name string) {
				require.NoError(t, l.Lock(t.Context(), name))
				m.server.Lose(name)
				requireLockerTaken(t, l, name)
				requireOnly(t, l.Unlock(t.Context(), name), manager.ErrLost)
			},
			func(name string) {
				lock(t, rival, name)
				requireLockerTaken(t, l, name)
				require.ErrorIs(t, l.Lock(cancelled(), name), context.Canceled)
			},
		}
		for i, use := range uses {
			use(strconv.Itoa(i))
			require.Zero(t, l.Seats())
		}

		require.NoError(t, l.Lock(t.Context(), "job"))
		h := weak.Make(l.Hold("job"))
		require.NoError(t, l.Unlock(t.Context(), "job"))
		time.Sleep(time.Minute)
		requireFree(t, m.Manager, "another")
		runtime.GC()
		runtime.GC()
		require.True(t, h.Value() == nil)
		runtime.KeepAlive(l)
	})
}

// A hookedTracer calls a function at the end of each span, which is just after a grant.
type hookedTracer struct {
	noop.TracerProvider
	atEnd func()
}

type hookedSpans struct {
	noop.Tracer
	provider *hookedTracer
}

type hookedSpan struct {
	noop.Span
	provider *hookedTracer
}

func (p *hookedTracer) Tracer(string, ...trace.TracerOption) trace.Tracer {
	return hookedSpans{provider: p}
}

func (s hookedSpans) Start(ctx context.Context, _ string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	return ctx, hookedSpan{provider: s.provider}
}

func (s hookedSpan) End(...trace.SpanEndOption) { s.provider.atEnd() }

func TestLockerKeepsNothingOfALockThatPanics(t *testing.T) {
	tracer := new(hookedTracer)
	withLog(t, manager.Config{TracerProvider: tracer}, func(t *testing.T, m *logged) {
		l := m.Locker()
		tracer.atEnd = func() {
			requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrInvalid) // it is not locked until Lock returns
			require.Nil(t, l.Hold("job"))
			panic("tracer")
		}
		require.PanicsWithValue(t, "tracer", func() { _ = l.Lock(t.Context(), "job") })
		synctest.Wait()
		require.Zero(t, l.Seats())
		require.Empty(t, m.server.Held())
	})
}

func TestLockerHasOneCallerInsideThroughManyLosses(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		var w witness
		l := m.Locker(manager.WithFixedLease(10 * time.Millisecond))
		crowd(8, 120, func(i int) {
			if !assert.NoError(t, l.Lock(t.Context(), "job")) {
				return
			}
			h := l.Hold("job")
			if i%3 == 0 {
				m.server.Lose("job")
			}
			time.Sleep(time.Duration(i%5) * 4 * time.Millisecond) // some outlast their lease
			_ = w.visit(t.Context())
			assert.Same(t, h, l.Hold("job"))
			assert.NotErrorIs(t, l.Unlock(t.Context(), "job"), manager.ErrInvalid)
		})
		require.Zero(t, w.overlaps.Load())
		require.Greater(t, m.Stats().Lost, int64(40))
		require.Zero(t, l.Seats())
	})
}

func (s suite) LockerLocksAndUnlocksByName(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	ours, theirs := a.Locker(manager.WithNote("why")), b.Locker()
	require.NoError(t, ours.Lock(t.Context(), "job"))
	require.Equal(t, "job", ours.Hold("job").Name())
	s.awaitEverywhere(t, "job")
	require.Equal(t, "why", status(t, b, "job").Note)
	requireLockerTaken(t, ours, "job")
	requireLockerTaken(t, theirs, "job")
	requireOnly(t, theirs.Unlock(t.Context(), "job"), manager.ErrInvalid)

	next := goLocker(t.Context(), theirs, "job")
	require.NoError(t, ours.Unlock(cancelled(), "job"))
	require.NoError(t, receive(t, next))
	requireOnly(t, ours.Unlock(t.Context(), "job"), manager.ErrInvalid)
	require.Nil(t, ours.Hold("job"))
	require.NoError(t, theirs.Unlock(t.Context(), "job"))

	got, err := ours.TryLock(t.Context(), "free")
	require.NoError(t, err)
	require.True(t, got)
	require.NoError(t, ours.Unlock(t.Context(), "free"))
	s.awaitClean(t, a, b)
}

func (s suite) LockerLetsOthersGoOnWhileALostHoldAwaitsItsUnlock(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	l := a.Locker()
	require.NoError(t, l.Lock(t.Context(), "job"))
	second := goLocker(t.Context(), l, "job")
	eventually(t, "the second caller queues", func() bool { return a.Stats().Waiters == 1 })

	s.awaitEverywhere(t, "job")
	require.NoError(t, errorOf(a.ForceUnlock(t.Context(), "job")))
	requireEnds(t, l.Hold("job").Context(), manager.ErrLost)
	s.awaitClean(t, a)
	unlockEach(t, lock(t, b, "job"))
	require.Empty(t, second)

	requireOnly(t, l.Unlock(t.Context(), "job"), manager.ErrLost)
	require.NoError(t, receive(t, second))
	requireTaken(t, b, "job")
	require.NoError(t, l.Unlock(t.Context(), "job"))
}

func (s suite) LockersExcludeEachOther(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	lockers := []*manager.Locker{a.Locker(), a.Locker(), b.Locker()}
	var w witness
	crowd(9, 90, func(i int) {
		l := lockers[i%len(lockers)]
		if assert.NoError(t, l.Lock(t.Context(), "job")) {
			_ = w.visit(t.Context())
			assert.NoError(t, l.Unlock(t.Context(), "job"))
		}
	})
	require.Zero(t, w.overlaps.Load())
}
