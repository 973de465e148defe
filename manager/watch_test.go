package manager_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// onAwkwardLinks runs f on the ways to reach Redis that the suite lacks. Where
// no hint can be had, Recheck is short. Elsewhere it is of no help.
func onAwkwardLinks(t *testing.T, f func(t *testing.T, a, b *manager.Manager)) {
	hinted, unhinted := manager.Config{Prefix: "app:", Recheck: never, Lease: never}, manager.Config{Prefix: "app:", Recheck: 50 * time.Millisecond}
	withACL := func(t *testing.T, more ...string) string {
		server := redistest.NewServer(t)
		do(t, server, append(documentedACL(t, "Reading notes"), more...)...)
		return "redis://locks:PASSWORD@" + server.Addr()
	}
	for name, setUp := range map[string]func(*testing.T) (manager.Config, string){
		"RESP2": func(t *testing.T) (manager.Config, string) {
			return unhinted, redistest.NewServer(t).URL() + "?protocol=2"
		},
		"a sharding proxy": func(t *testing.T) (manager.Config, string) {
			return unhinted, redistest.Must(t, redistest.StartSharder).URL()
		},
		"a small ACL":       func(t *testing.T) (manager.Config, string) { return unhinted, withACL(t) },
		"an ACL with hints": func(t *testing.T) (manager.Config, string) { return hinted, withACL(t, "+client|tracking") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, url := setUp(t)
			f(t, open(t, cfg, url), open(t, cfg, url))
		})
	}
	t.Run("a lent client", func(t *testing.T) {
		t.Parallel()
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redistest.NewServer(t).Addr()}})
		require.NoError(t, err)
		t.Cleanup(client.Close)
		var pair [2]*manager.Manager
		for i := range pair {
			pair[i], err = manager.New(client, hinted)
			require.NoError(t, err)
			defer func() { _ = pair[i].Close(cancelled()); require.NoError(t, pair[i].Close(t.Context())) }()
		}
		f(t, pair[0], pair[1])
	})
	t.Run("managertest under synctest", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			server := managertest.NewServer(t)
			f(t, server.Manager(manager.Config{}), server.Manager(manager.Config{}))
		})
	})
}

func TestWatchOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, exerciseWatch)
}

func TestPartiesOnAwkwardLinks(t *testing.T) {
	t.Parallel()
	onAwkwardLinks(t, func(t *testing.T, a, b *manager.Manager) {
		exerciseParties(t, a, b)
		lock(t, a, "vendor", manager.WithLimit(5), manager.WithWeight(3))
		lock(t, b, "vendor", manager.WithLimit(5))
		parties := awaitParties(t, a, "vendor", 2)
		require.ElementsMatch(t, []int{3, 1}, []int{parties[0].Permits, parties[1].Permits})
	})
}

func TestPartiesTakeOneRoundTripAndLeaveOutTheDead(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b, dead := w.open(manager.Config{}), w.open(manager.Config{}), w.open(manager.Config{})
		lock(t, a, "job")
		w.queueUp(dead, "job")
		w.queueUp(b, "job")
		awaitParties(t, a, "job", 3)
		w.cutOff(dead, 10*time.Second)
		time.Sleep(3 * time.Second)
		require.Equal(t, roundTrip, timed(func() { require.Equal(t, b.Stats().Process, awaitParties(t, a, "job", 2)[1].Owner) }))
		time.Sleep(10 * time.Second)
	})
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
