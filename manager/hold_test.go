package manager_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestDeadlineIsWhenAFixedLeaseEnds(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		h := lock(t, m.Manager, "job", manager.WithFixedLease(10*time.Second))
		require.InDelta(t, 9898*time.Millisecond, time.Until(h.Deadline()), float64(time.Millisecond))
		require.NoError(t, h.Extend(t.Context(), time.Minute))
		require.InDelta(t, time.Minute, time.Until(h.Deadline()), float64(time.Second))

		time.Sleep(time.Until(h.Deadline()) - 1)
		require.NoError(t, h.Err())
		time.Sleep(time.Nanosecond)
		requireOnly(t, h.Err(), manager.ErrLost)
		require.Zero(t, h.Deadline())
	})
}

func TestDeadlineMovesWithRenewalsAndStandsInAnOutage(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		h := lock(t, m.Manager, "job")
		first := h.Deadline()
		time.Sleep(15 * time.Second)
		renewed := h.Deadline()
		require.True(t, renewed.After(first))

		m.server.Down()
		time.Sleep(time.Until(renewed) - 1)
		require.Equal(t, renewed, h.Deadline())
		time.Sleep(time.Nanosecond)
		require.Zero(t, h.Deadline())
	})
}

func TestDeadlineOfEachKindOfHold(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		outer := lock(t, m.Manager, "job")
		inner := granted(t, goLock(outer.Context(), m.Manager, "job"))
		require.Equal(t, outer.Deadline(), inner.Deadline())
		unlockEach(t, outer)
		require.Zero(t, outer.Deadline())
		require.NotZero(t, inner.Deadline())

		all := granted(t, goLockAll(t.Context(), m.Manager, []string{"a", "b", "c"}))
		member := func(name string) *manager.Hold { return manager.FromContext(all.Context(), name) }
		require.NoError(t, member("a").Extend(t.Context(), never))
		require.NoError(t, member("c").Extend(t.Context(), never))
		require.Equal(t, member("b").Deadline(), all.Deadline())
		m.server.Lose("c")
		require.Zero(t, all.Deadline())
	})
}

func TestTheEndOfAHoldDoesNotCloseWanted(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		plain := lock(t, m, "job")
		inner := nest(t, m, plain)
		all := granted(t, goLockAll(t.Context(), m, []string{"first", "last"}))
		signals := []<-chan struct{}{plain.Wanted(), inner.Wanted(), all.Wanted()}
		unlockEach(t, inner, plain, all)
		synctest.Wait()
		for _, wanted := range signals {
			require.False(t, closed(wanted))
		}
	})
}

func TestAWaiterIsNoticedAtARenewalWithoutNotices(t *testing.T) {
	t.Parallel()
	url, cfg := withoutNotices(t, redistest.NewServer(t)), manager.Config{Prefix: "app:", Lease: 3 * time.Second}
	h := lock(t, open(t, cfg, url), "job")
	wanted := h.Wanted()
	awaitAsked(t, h)
	goLock(t.Context(), open(t, cfg, url), "job")
	receive(t, wanted)
}

func TestIdleHoldsThatWatchForWaitersDoNotPoll(t *testing.T) {
	slow(t)
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{Lease: never}), w.open(manager.Config{}) // a hold is checked once in a third of that
		names := numbered(500)
		signals := make([]<-chan struct{}, len(names))
		for i, name := range names {
			signals[i] = lock(t, a, name, manager.WithFixedLease(never)).Wanted()
		}
		time.Sleep(time.Second)
		calls := a.Stats().RedisCalls
		time.Sleep(20 * time.Second)
		require.Equal(t, calls, a.Stats().RedisCalls)
		require.Equal(t, []string{a.Stats().Process}, w.PubSubChannels(""), "one channel serves them all")

		goLock(t.Context(), b, names[7])
		require.LessOrEqual(t, timed(func() { receive(t, signals[7]) }), 3*roundTrip)
		for i, signal := range signals {
			require.Equal(t, i == 7, closed(signal))
		}
	})
}

func TestReleaseThatOutlastsTheLeaseIsNoLoss(t *testing.T) {
	t.Parallel()
	server, proxy := proxied(t)
	var log logbook
	m := warm(t, open(t, manager.Config{Logger: log.logger(), Timeout: patience}, proxy.URL()))
	h := lock(t, m, "job", manager.WithFixedLease(800*time.Millisecond))
	trap, unlocked := proxy.Once(running("release"), redistest.HoldRequest), make(chan error)
	go func() { unlocked <- h.Unlock() }()
	eventually(t, "the key expires", func() bool { return number(t, server, "EXISTS", "job") == 0 })
	trap.Release()
	require.NoError(t, receive(t, unlocked))
	require.Zero(t, m.Stats().Lost)
	require.Empty(t, log.String())
}

func TestReleaseOutlastsAWrongPassword(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, "ACL", "SETUSER", "locks", "on", ">right", "~*", "&*", "+@all")
	m := open(t, manager.Config{Lease: never, Timeout: time.Second}, "redis://locks:right@"+server.Addr())
	h := lock(t, m, "job")
	do(t, server, "ACL", "SETUSER", "locks", "resetpass", ">rotated")
	do(t, server, "CLIENT", "KILL", "USER", "locks")
	err := h.Unlock()
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "WRONGPASS")

	do(t, server, "ACL", "SETUSER", "locks", ">right")
	awaitClean(t, server, m)
}

func TestReleaseOutlastsEveryRefusal(t *testing.T) {
	t.Parallel()
	for _, code := range redistest.Refusals {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			server := redistest.NewServer(t)
			m := open(t, manager.Config{Lease: never, Timeout: time.Second}, server.URL())
			h := lock(t, m, "job")
			end := refuse(t, server, code)
			if err := h.Unlock(); err != nil { // a server that is out of memory still deletes
				requireOnly(t, err, manager.ErrUnavailable)
			}
			end()
			awaitClean(t, server, m)
		})
	}
}

func (s suite) WantedClosesForAWaiterInAnyProcess(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
	for name, m := range map[string]*manager.Manager{"here": a, "there": b} {
		h := lock(t, a, name, manager.WithFixedLease(never))
		wanted := h.Wanted()
		requireTaken(t, m, name)
		awaitAsked(t, h)
		require.False(t, closed(wanted), "a try does not wait")
		waiter := goLock(t.Context(), m, name)
		receive(t, wanted)
		require.NoError(t, h.Unlock(), "it is only a hint")

		h = granted(t, waiter)
		wanted = h.Wanted()
		awaitAsked(t, h)
		require.NoError(t, h.Unlock())
		require.False(t, closed(wanted), "nobody waited for the second hold")
	}
	s.awaitClean(t, a, b)
}

func (s suite) WantedClosesForAWaiterThatCameFirst(t *testing.T) {
	a, b := s.pair(t, manager.Config{Lease: never, Recheck: never})
	reachable(t, a)
	for name, m := range map[string]*manager.Manager{"here": a, "there": b} {
		h := lock(t, a, name)
		queueUp(t, m, name)
		receive(t, h.Wanted())
	}
}

func TestUnlockWhileRedisIsAwayIsRetried(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Recheck: never, Timeout: time.Second})
	for _, outage := range []func(){proxy.Refuse, proxy.Silence} {
		h := lock(t, a, "job")
		waiter := queueUp(t, b, "job")
		outage()
		requireOnly(t, h.Unlock(), manager.ErrUnavailable)
		proxy.Heal()
		require.NoError(t, granted(t, waiter).Unlock())
	}
	require.NoError(t, a.Do(t.Context(), "job", func(context.Context) error {
		proxy.Refuse()
		return nil
	}), "the work was done under the lock")
	proxy.Heal()
	awaitClean(t, server, a, b)
}

func TestReleaseThatIsRepeatedIsNoLoss(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{})
	for _, fault := range []redistest.Fault{redistest.DropReply, redistest.DropRequest} {
		h := lock(t, a, "job")
		trap := proxy.Once(running("release"), fault)
		require.NoError(t, h.Unlock())
		receive(t, trap.Sprung())
		requireFree(t, b, "job")
	}
	require.Zero(t, a.Stats().Lost)
}

func TestAResentReleaseWhoseMinimumHoldHasLapsedIsNoLoss(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{Timeout: patience})
	h := lock(t, a, "job", manager.WithMinHold(never))
	trap := proxy.Once(running("release"), redistest.HoldReply)
	unlocked := make(chan error, 1)
	go func() { unlocked <- h.Unlock() }()
	receive(t, trap.Sprung())
	eventually(t, "the first copy has run", func() bool { return strings.HasSuffix(list(t, server, "HKEYS", "job")[0], "/min-hold") })
	do(t, server, "DEL", "job") // as if it had lapsed
	proxy.Cut()
	require.NoError(t, receive(t, unlocked))
	require.Zero(t, a.Stats().Lost)
}
