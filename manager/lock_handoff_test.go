package manager_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestCallersThatEachHaveAnotherLeaseAreServedAndStarveNobody(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const callers = 1000
		w.roundTrip = 5 * time.Millisecond
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h, deadline := lock(t, b, "job"), time.Now().Add(time.Minute)
		var served witness
		var all sync.WaitGroup
		defer all.Wait()
		for i := range callers {
			all.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				_ = a.Do(t.Context(), "job", served.visit, manager.WithWait(200*time.Millisecond), manager.WithFixedLease(time.Until(deadline)))
			})
		}
		time.Sleep(300 * time.Millisecond) // from now the head of the queue gives up during every round trip
		require.NoError(t, h.Unlock())
		time.Sleep(100 * time.Millisecond)
		require.NoError(t, b.Do(t.Context(), "job", served.visit, manager.WithWait(100*time.Millisecond)))
		all.Wait()
		require.Greater(t, served.entries.Load(), int64(callers-120), "all but those who gave up behind the first hold")
		require.Zero(t, served.overlaps.Load())
	})
}

func TestMixedLeasesCostAProcessNothingOfItsShare(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.roundTrip = time.Millisecond / 4
		mixed, plain := w.open(manager.Config{}), w.open(manager.Config{})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		var inside witness
		crowd(128, 128, func(i int) {
			m, lease := plain, manager.Option(nil)
			if i%2 == 0 {
				m = mixed
			}
			if i%4 == 0 {
				lease = manager.WithFixedLease(10*time.Second + time.Duration(i)*time.Millisecond)
			}
			for m.Do(ctx, "job", inside.visit, lease) == nil {
			}
		})
		require.Zero(t, inside.overlaps.Load())
		require.InEpsilon(t, plain.Stats().Acquired, mixed.Stats().Acquired, 0.15)
		require.Greater(t, mixed.Stats().Acquired, 20*mixed.Stats().RedisCalls)
	})
}

func TestHandoffGivesAFixedLeaseNoMoreAndNoLess(t *testing.T) {
	for _, lease := range []time.Duration{time.Second, 10 * time.Second, 11 * time.Second, 30 * time.Second} {
		simulate(t, func(t *testing.T, w *world) {
			a, b := w.open(manager.Config{}), w.open(manager.Config{})
			h := lock(t, b, "job")
			first := w.queueUp(a, "job", manager.WithFixedLease(10*time.Second))
			second := w.queueUp(a, "job", manager.WithFixedLease(lease))
			require.NoError(t, h.Unlock())
			require.NoError(t, granted(t, first).Unlock())
			h = granted(t, second)
			require.EqualValues(t, 1, a.Stats().LocalHandoffs)

			began := time.Now()
			time.Sleep(5 * roundTrip) // a turn, and the check-in
			require.InDelta(t, time.Until(began.Add(lease)), w.TTL("job"), float64(2*roundTrip))
			<-h.Context().Done()
			require.InDelta(t, lease-lease/100, time.Since(began), float64(2*roundTrip))
			require.True(t, w.Exists("job"), "the holder is told first")
		})
	}
}

// onALongerKey returns a hold of a minute that has begun on a key of an hour, with
// a trap on the call that got the key and one on the check-in.
func onALongerKey(t *testing.T, fault redistest.Fault) (h *manager.Hold, observer *manager.Manager, proxy *redistest.Proxy, grant, checkIn *redistest.Trap) {
	t.Helper()
	server, proxy, a, b := faulty(t, manager.Config{Lease: never, Recheck: never, Timeout: patience})
	calls := reachable(t, a).Stats().RedisCalls
	h = lock(t, b, "job")
	short := queueUp(t, a, "job", manager.WithFixedLease(time.Minute))
	queueUp(t, a, "job", manager.WithFixedLease(never))
	settle(t, server, a, calls)
	grant, checkIn = proxy.Once(running("acquire"), redistest.Record), proxy.Once(running("renew"), fault)
	require.NoError(t, h.Unlock())
	h = granted(t, short)
	receive(t, checkIn.Sprung())
	return h, b, proxy, grant, checkIn
}

func TestLateCopiesUndoNeitherACheckInNorExtend(t *testing.T) {
	t.Parallel()
	h, observer, _, grant, checkIn := onALongerKey(t, redistest.Record)
	awaitTTL(t, observer, "job", time.Minute)
	require.NoError(t, grant.Replay())
	require.LessOrEqual(t, status(t, observer, "job").TTL, time.Minute)

	require.NoError(t, h.Extend(t.Context(), never))
	require.NoError(t, checkIn.Replay())
	require.Greater(t, status(t, observer, "job").TTL, never-patience)
	require.NoError(t, h.Unlock())
}

func TestCheckInThatArrivesAfterExtendDoesNotUndoIt(t *testing.T) {
	t.Parallel()
	h, observer, proxy, _, checkIn := onALongerKey(t, redistest.HoldRequest)
	require.Greater(t, status(t, observer, "job").TTL, never/2)
	proxy.Cut()
	require.NoError(t, h.Extend(t.Context(), 2*never))
	require.NoError(t, checkIn.Replay())
	require.Greater(t, status(t, observer, "job").TTL, 2*never-patience)
	require.NoError(t, h.Unlock())
}

func TestInheritanceTakesOneRoundTripAndTheHeirChecksIn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, a, "job")
		waiter := w.queueUp(b, "job")
		require.Equal(t, roundTrip, timed(func() {
			require.NoError(t, h.Unlock())
			h = granted(t, waiter)
		}))
		require.Less(t, w.TTL("job"), 2*time.Second)
		time.Sleep(50*time.Millisecond + roundTrip) // the longest turn
		require.Greater(t, w.TTL("job"), 29*time.Second)
		time.Sleep(time.Minute)
		require.NoError(t, h.Unlock())
	})
}

func TestDeadWaitersTogetherCostTwoRechecksAtMost(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, a, "job")
		var doomed []*manager.Manager
		for _, mode := range []manager.Option{nil, nil, manager.WithShared(), manager.WithFixedLease(never), nil} {
			m := w.open(manager.Config{})
			w.queueUp(m, "job", mode)
			doomed = append(doomed, m)
		}
		waiter := w.queueUp(b, "job")
		require.Equal(t, len(doomed)+1, status(t, a, "job").WaitingProcesses)
		for _, m := range doomed {
			w.cutOff(m, time.Minute)
		}
		require.NoError(t, h.Unlock())
		require.Less(t, timed(func() { granted(t, waiter) }), 2*time.Second)
	})
}

func (s suite) MixedLeasesAreHandedOnInOrder(t *testing.T) {
	fixed, renewed := manager.WithFixedLease, manager.WithRenewedLease
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never, Turn: time.Minute})
	h := lock(t, b, "job")
	var waiters []<-chan attempt
	for _, lease := range []manager.Option{fixed(never / 4), nil, fixed(never / 2), renewed(never / 3), fixed(never), nil} {
		waiters = append(waiters, queueUp(t, a, "job", lease))
	}
	awaitCalls(t, a, 2) // the attempt that follows the subscription, which may be for the first waiter alone
	for _, waiter := range waiters {
		require.NoError(t, h.Unlock())
		h = granted(t, waiter)
	}
	if len(s.urls) == 1 { // on Redlock no turn is long enough to be sure of
		require.EqualValues(t, 1, a.Stats().RedisGrants)
	}
	require.NoError(t, h.Unlock())
	s.awaitClean(t, a, b)
}

func (s suite) CheckInShortensAKeyThatWasMadeForALongerLease(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
	h := lock(t, b, "job")
	short, long := queueUp(t, a, "job", manager.WithFixedLease(time.Minute)), queueUp(t, a, "job", manager.WithFixedLease(never))
	require.NoError(t, h.Unlock())
	h = granted(t, short)
	awaitTTL(t, b, "job", time.Minute)
	require.NoError(t, h.Unlock())
	h = granted(t, long)
	require.Greater(t, status(t, b, "job").TTL, never-time.Minute)
	require.NoError(t, h.Unlock())
}

func (s suite) InheritanceCostsOnlyAPlainHeirNoCall(t *testing.T) {
	cfg := manager.Config{Lease: never, Recheck: never, Turn: time.Minute}
	holder, heir := s.pair(t, cfg)
	cfg.Turn = -1
	turnless := s.open(t, cfg)
	reachable(t, heir)
	reachable(t, turnless)
	callsToGet := func(m *manager.Manager, name string, opts ...manager.Option) int64 {
		h, before := lock(t, holder, name), m.Stats().RedisCalls
		waiter := queueUp(t, m, name, opts...)
		awaitCalls(t, m, before+2) // the attempt that follows the subscription
		require.NoError(t, h.Unlock())
		h = granted(t, waiter)
		calls := m.Stats().RedisCalls - before - 2
		require.Contains(t, status(t, holder, name).Owner, m.Stats().Process)
		require.NoError(t, h.Unlock())
		return calls
	}
	if len(s.urls) == 1 && s.replicas == 0 {
		require.Zero(t, callsToGet(heir, "plain"))
	} else {
		require.Positive(t, callsToGet(heir, "plain"), "other servers must confirm it")
	}
	require.Positive(t, callsToGet(turnless, "no turn"))
	for name, option := range map[string]manager.Option{
		"fixed": manager.WithFixedLease(never), "fenced": manager.WithFence(),
		"minimum": manager.WithMinHold(never), "shared": manager.WithShared(),
	} {
		require.Positive(t, callsToGet(heir, name, option), name)
	}
}

// A key that was handed over would have milliseconds left, and the least pause would end the hold.
func (s suite) AShortRecheckDoesNotShortenAHold(t *testing.T) {
	holder, waiter := s.pair(t, manager.Config{Recheck: 200 * time.Millisecond})
	h := lock(t, holder, "job")
	next := queueUp(t, waiter, "job")
	require.NoError(t, h.Unlock())
	require.Greater(t, time.Until(granted(t, next).Deadline()), time.Second)
}

func (s suite) NegativeTurnGivesEachHoldItsOwnKeyAtOnce(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Turn: -1})
	h := lock(t, b, "job")
	short, long := queueUp(t, a, "job", manager.WithRenewedLease(time.Minute)), queueUp(t, a, "job")
	require.NoError(t, h.Unlock())
	h = granted(t, short)
	require.InDelta(t, time.Minute, status(t, b, "job").TTL, float64(patience))
	require.NoError(t, h.Unlock())
	granted(t, long)
	require.InDelta(t, never, status(t, b, "job").TTL, float64(patience))
	require.Zero(t, a.Stats().LocalHandoffs)
}

func TestWaiterThatSleptThroughItsTurnQueuesAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := manager.Config{Timeout: time.Minute}
		a, b, c := w.open(cfg), w.open(cfg), w.open(cfg)
		h := lock(t, a, "job")
		sleeper, next := w.queueUp(b, "job"), w.queueUp(c, "job")
		w.cutOff(b, 3*time.Second)
		require.NoError(t, h.Unlock())
		require.Contains(t, status(t, a, "job").Owner, b.Stats().Process, "the key was handed over")
		h = granted(t, next)

		time.Sleep(5 * time.Second)
		require.Empty(t, sleeper, "two holders")
		require.NoError(t, h.Unlock())
		granted(t, sleeper)
	})
}

func TestHeirThatCannotCheckInIsToldBeforeTheNextGetsIn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		h := lock(t, a, "job")
		waiter := w.queueUp(b, "job")
		time.Sleep(300 * time.Millisecond) // its place ages
		require.NoError(t, h.Unlock())
		heir := granted(t, waiter)
		w.cutOff(b, time.Minute)

		require.GreaterOrEqual(t, timed(func() { requireEnds(t, heir.Context(), manager.ErrLost) }), time.Second/2, "half of Recheck")
		require.True(t, w.Exists("job"))
		require.Less(t, timed(func() { lock(t, a, "job") }), 5*roundTrip)
	})
}
