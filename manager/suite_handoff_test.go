package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

// awaitTTL waits until a held lock has no more than ttl left.
func awaitTTL(t *testing.T, m *manager.Manager, name string, ttl time.Duration) {
	t.Helper()
	eventually(t, "the key is shortened", func() bool {
		s := status(t, m, name)
		return s.Locked && s.TTL <= ttl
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

func (s suite) HandoverCostsOnlyAPlainHeirNoCall(t *testing.T) {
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
