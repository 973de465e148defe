package manager_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestNoticeTakesAFewRoundTrips(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		// The first hold opens the connection for notices.
		for _, most := range []time.Duration{100*time.Millisecond + 5*roundTrip, 2 * roundTrip} {
			h := lock(t, a, "job", manager.WithFixedLease(never))
			forceUnlock(t, b, "job")
			require.LessOrEqual(t, timed(func() { requireEnds(t, h.Context(), manager.ErrLost) }), most)
		}
	})
}

func TestLostNoticeCostsAProcessWithWaitersOneRecheck(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{Recheck: 300 * time.Millisecond})
	reachable(t, a)
	proxy.DropMessages()
	alone, awaited := lock(t, a, "alone", manager.WithFixedLease(never)), lock(t, a, "awaited", manager.WithFixedLease(never))
	waiter := queueUp(t, a, "awaited")
	forceUnlock(t, b, "alone")
	forceUnlock(t, b, "awaited")
	granted(t, waiter)
	requireOnly(t, awaited.Err(), manager.ErrLost)
	require.NoError(t, alone.Err(), "a hold that nobody waits for does not poll")
	requireOnly(t, alone.Unlock(), manager.ErrLost)
}

func TestNoticeThatFellInAGapIsMadeUpFor(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{Lease: never, Recheck: never})
	broken, wanted := lock(t, reachable(t, a), "broken"), lock(t, a, "wanted")
	signal := wanted.Wanted()
	awaitAsked(t, wanted)
	proxy.Refuse()
	forceUnlock(t, b, "broken")
	queueUp(t, b, "wanted")
	proxy.Heal()
	requireEnds(t, broken.Context(), manager.ErrLost)
	receive(t, signal)
}

func TestAProcessThatCannotHearNoticesWarnsOnceAndFindsABreak(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	var log logbook
	url, cfg := withoutNotices(t, server), manager.Config{Prefix: "app:", Lease: never, Recheck: never}
	operator := open(t, cfg, server.URL())
	cfg.Logger = log.logger()
	m := open(t, cfg, url)
	holds := []*manager.Hold{lock(t, m, "renewed"), lock(t, m, "fixed", manager.WithFixedLease(never)), lock(t, m, "read", manager.WithShared())}
	kept := lock(t, m, "kept")

	changes, reads := infoOf(t, server, "persistence")["rdb_changes_since_last_save"], callsOf(t, server, "evalsha")
	eventually(t, "it reads its keys", func() bool { return callsOf(t, server, "evalsha") > reads+1 })
	require.Equal(t, changes, infoOf(t, server, "persistence")["rdb_changes_since_last_save"], "and writes nothing")
	for _, h := range holds {
		forceUnlock(t, operator, h.Name())
		requireEnds(t, h.Context(), manager.ErrLost)
	}
	require.NoError(t, kept.Unlock())
	require.NoError(t, m.Close(t.Context()))
	require.Equal(t, 1, strings.Count(log.String(), "cannot subscribe"), log.String())
}

func TestTheRightToNoticesCanBeGrantedLater(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	var log logbook
	m := open(t, manager.Config{Prefix: "app:", Lease: never, Logger: log.logger()}, withoutNotices(t, server))
	lock(t, m, "job")
	eventually(t, "it is denied", func() bool { return strings.Contains(log.String(), "cannot subscribe") })
	do(t, server, "ACL", "SETUSER", "locks", "&actorlock/*")
	eventually(t, "it listens", func() bool { return slices.Contains(list(t, server, "PUBSUB", "CHANNELS"), m.Stats().Process) })
	eventually(t, "it polls no more", func() bool {
		before := callsOf(t, server, "evalsha")
		time.Sleep(600 * time.Millisecond)
		return callsOf(t, server, "evalsha") == before
	})
}

func TestAHolderThatCannotHearIsOutBeforeTheNextIsIn(t *testing.T) {
	for _, age := range []time.Duration{0, time.Second, 1100 * time.Millisecond, 1200 * time.Millisecond} {
		simulate(t, func(t *testing.T, w *world) {
			w.refuseSubscriptions()
			a, b := w.open(manager.Config{}), w.open(manager.Config{})
			h := lock(t, a, "job")
			time.Sleep(age)
			next := goLock(t.Context(), b, "job")
			go func() { _, _ = b.ForceUnlock(t.Context(), "job") }()
			granted(t, next)
			requireOnly(t, h.Err(), manager.ErrLost)
		})
	}
}

func TestShortUncontendedHoldCostsTwoCallsAndNoSubscription(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		for _, option := range []manager.Option{nil, manager.WithFixedLease(time.Minute), manager.WithNote("why"), manager.WithShared(), manager.WithLimit(3)} {
			calls := m.Stats().RedisCalls
			h := lock(t, m, "job", option)
			time.Sleep(90 * time.Millisecond)
			require.NoError(t, h.Unlock())
			time.Sleep(time.Second)
			require.Equal(t, calls+2, m.Stats().RedisCalls)
		}
		require.Empty(t, w.PubSubChannels(""))
		require.Equal(t, 1, w.CurrentConnectionCount())
	})
}
