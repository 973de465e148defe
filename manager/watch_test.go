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
	"github.com/actorlock/actorlock/manager/managertest"
)

func (s suite) WatchSeesEachChange(t *testing.T) {
	cfg := manager.Config{Recheck: 50 * time.Millisecond}
	if s.tracks() {
		cfg = manager.Config{Recheck: never, Lease: never} // so only a hint can tell
	}
	a, b := s.pair(t, cfg)
	exerciseWatch(t, a, b)
	s.awaitClean(t, a, b)
}

func (s suite) WatcherIsNoWaiter(t *testing.T) {
	a, b := s.pair(t, manager.Config{Recheck: 50 * time.Millisecond})
	h := lock(t, a, "job", manager.WithNote("held"))
	wanted := h.Wanted()
	sights := watch(t.Context(), b, "job")
	awaitSight(t, sights, noted("held"))
	require.NoError(t, h.Extend(t.Context(), never))

	require.True(t, awaitParties(t, a, "job", 1)[0].Holds)
	require.Empty(t, s.channels())
	require.Zero(t, b.Stats().Actors)
	select {
	case <-wanted:
		require.Fail(t, "the watcher was taken for a waiter")
	default:
	}
	require.NoError(t, b.Close(t.Context()))
	requireWatchEnds(t, sights)
}

func (s suite) PartiesAreHoldersAndThenWaitersInOrder(t *testing.T) {
	a, b := s.pair(t, manager.Config{})
	c, d := s.pair(t, manager.Config{})
	require.Empty(t, awaitParties(t, a, "job", 0))
	began := time.Now().Add(-time.Second)
	first := lock(t, a, "job", manager.WithShared(), manager.WithNote("one"))
	lock(t, b, "job", manager.WithShared(), manager.WithNote("two"))
	s.awaitSharersEverywhere(t, "job", 2)
	queueUp(t, d, "job")
	awaitParties(t, a, "job", 3)
	queueUp(t, c, "job")

	parties := awaitParties(t, a, "job", 4)
	for i, m := range []*manager.Manager{a, b, d, c} {
		p := parties[i]
		require.True(t, strings.HasPrefix(p.Owner, m.Stats().Process), "party %d is %s", i, p.Owner)
		require.Equal(t, i < 2, p.Holds)
		require.Equal(t, []string{"one", "two", "", ""}[i], p.Note)
		require.WithinRange(t, p.Since, began, time.Now().Add(time.Second))
	}
	removed, err := c.Revoke(t.Context(), "job", parties[1].Owner)
	require.NoError(t, err)
	require.True(t, removed)
	require.NoError(t, first.Err())

	s.do(t, "SET", "data", "secret")
	_, err = a.Parties(t.Context(), "data")
	require.Error(t, err)
	require.ErrorContains(t, err, "not a lock")
}

func TestWatchOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, exerciseWatch)
}

func TestWatcherSeesNoLeaderWithoutItsNote(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.roundTrip = time.Millisecond
		cfg := manager.Config{Turn: 20 * time.Millisecond}
		follower := w.open(cfg)
		cfg.Recheck = 15 * time.Second // so the key that is handed over lasts nearly a lease
		a, b := w.open(cfg), w.open(cfg)
		first := lock(t, a, "leader", manager.WithNote("a"))
		next := w.queueUp(b, "leader", manager.WithNote("b"))
		unlockEach(t, first)
		granted(t, next)
		seen := status(t, follower, "leader")
		require.True(t, seen.Locked && seen.Note == "", "the key was handed over")
		require.Equal(t, "b", receive(t, watch(t.Context(), follower, "leader")).Note)
	})
}

func TestWatchYieldsOnlyChangesAndOutagesEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := managertest.NewServer(t)
		a, b := server.Manager(manager.Config{}), server.Manager(manager.Config{Logger: new(logbook).logger()})
		sights := watch(t.Context(), b, "job")
		next := func(within time.Duration) sight {
			t.Helper()
			time.Sleep(within)
			synctest.Wait()
			require.Len(t, sights, 1)
			return <-sights
		}
		require.Zero(t, next(0))
		h := lock(t, a, "job")
		require.True(t, next(time.Second).Locked)
		queueUp(t, a, "job", manager.WithNote("next"), manager.WithFixedLease(10*time.Second))
		time.Sleep(time.Minute) // of renewals
		require.Empty(t, sights)
		unlockEach(t, h)
		require.Equal(t, "next", next(time.Second).Note)

		server.Down()
		requireOnly(t, next(3*time.Second).err, manager.ErrUnavailable)
		server.Up()
		require.Equal(t, "next", next(time.Second).Note)
		require.Zero(t, next(5*time.Second+2*time.Millisecond), "an expiry shows at once")
	})
}

func TestSlowWatcherGetsTheLatestAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := managertest.NewServer(t).Manager(manager.Config{})
		quick := watch(t.Context(), m, "job")
		var notes []string
		for s, err := range m.Watch(t.Context(), "job") {
			require.NoError(t, err)
			if notes = append(notes, s.Note); s.Locked {
				break
			}
			h := lock(t, m, "job", manager.WithNote("skipped"))
			awaitSight(t, quick, noted("skipped"))
			unlockEach(t, h)
			lock(t, m, "job", manager.WithNote("latest"))
			awaitSight(t, quick, noted("latest"))
			synctest.Wait()
		}
		require.Equal(t, []string{"", "latest"}, notes)
	})
}

func TestWatchersShareTheirCallsAndLeaveNoneBehind(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		commands := func() int {
			time.Sleep(time.Second)
			before := w.CommandCount()
			time.Sleep(30 * time.Second)
			return w.CommandCount() - before
		}
		idle := commands()
		ctx, cancel := context.WithCancel(t.Context())
		watch(ctx, m, "job")
		one := commands()
		for range 100 {
			watch(ctx, m, "job")
		}
		require.Greater(t, one, idle)
		require.InEpsilon(t, one, commands(), 0.1)
		cancel()
		require.InDelta(t, idle, commands(), 2)
	})
}

func TestWatchTracksAgainAfterARestartAndAFlush(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	cfg := manager.Config{Recheck: never, Lease: never}
	a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tracking := func() bool {
		clients, err := do(t, server, "CLIENT", "LIST").ToString()
		require.NoError(t, err)
		return strings.Count(clients, "flags=t") > 2 // each manager has one that only listens for flushes
	}
	lock(t, a, "job", manager.WithNote("before"))
	require.False(t, tracking())
	sights := watch(ctx, b, "job")
	awaitSight(t, sights, noted("before"))
	eventually(t, "the key is tracked", tracking)

	server.Kill()
	requireOnly(t, receive(t, sights).err, manager.ErrUnavailable)
	require.NoError(t, server.Restart())
	awaitSight(t, sights, isFree)
	do(t, server, "SET", "job", "another client's", "PX", "3600000")
	awaitSight(t, sights, func(s manager.Status) bool { return s.Locked })
	do(t, server, "FLUSHALL")
	awaitSight(t, sights, isFree)

	cancel()
	eventually(t, "the connection is closed", func() bool { return !tracking() })
}

func TestWatchThatCannotBeginSaysWhy(t *testing.T) {
	t.Parallel()
	m := managertest.NewServer(t).Manager(manager.Config{})
	only := func(sights <-chan sight) error {
		defer requireWatchEnds(t, sights)
		return receive(t, sights).err
	}
	requireOnly(t, only(watch(t.Context(), m, "")), manager.ErrInvalid)
	requireOnly(t, only(watch(t.Context(), nil, "job")), manager.ErrInvalid)
	require.ErrorIs(t, only(watch(cancelled(), m, "job")), context.Canceled)
	require.NoError(t, m.Close(t.Context()))
	requireOnly(t, only(watch(t.Context(), m, "job")), manager.ErrClosed)
}

// The server that has no say may be the one that decides who holds the lock, and may never change.
func TestWatchOnRedlockPollsWhileAServerTracksButIsNotRead(t *testing.T) {
	t.Parallel()
	const names = 50
	group := startGroup(t, 3)
	do(t, group[0], "ACL", "SETUSER", "default", "-eval", "-evalsha")
	m := open(t, manager.Config{Recheck: 100 * time.Millisecond}, group.URLs()...)
	follow(t.Context(), m, "job", names)
	awaitEntries(t, 3*names, group...)
	reads := func() int {
		n, err := group[1].Calls("pttl")
		require.NoError(t, err)
		return n
	}
	before := reads()
	eventually(t, "each is read again and again", func() bool { return reads() >= before+10*names })
}
