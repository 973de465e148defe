package manager_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// statusAfter returns the one sight that has come when d has passed.
func statusAfter(t *testing.T, sights <-chan sight, d time.Duration) sight {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	require.Len(t, sights, 1)
	return <-sights
}

func TestTrackedNamesAreReadEvery30SecondsAndUntrackedOnesPolled(t *testing.T) {
	const names = 20
	readsOf := func(t *testing.T, tracks bool, d time.Duration) (least, sum int) {
		simulate(t, func(t *testing.T, w *world) {
			server := w.track()
			server.off.Store(!tracks)
			watchMany(t, w.open(manager.Config{Recheck: 4 * time.Second}), names)
			server.takeReads()
			time.Sleep(d)
			reads := server.takeReads()
			least = reads[watched(0)]
			for i := range names {
				least = min(least, reads[watched(i)])
				sum += reads[watched(i)]
			}
		})
		return least, sum
	}

	_, sum := readsOf(t, true, 27*time.Second)
	require.Equal(t, 9, sum, "one name is read every 3 s, to find an outage")
	least, sum := readsOf(t, true, 30*time.Second)
	require.Equal(t, 1, least)
	require.LessOrEqual(t, sum, names+10)
	least, sum = readsOf(t, false, 12*time.Second)
	require.Equal(t, 4, least)
	require.Equal(t, 4*names, sum)
}

func TestWatchSeesAShareLapseAndALockExpireWithNoHint(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.track()
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		sights := watch(t.Context(), w.open(manager.Config{Recheck: never}), "job")
		lock(t, a, "job", manager.WithShared(), manager.WithFixedLease(9*time.Second))
		lock(t, b, "job", manager.WithShared(), manager.WithFixedLease(3*time.Second))
		crash(t, a)
		crash(t, b)
		awaitSight(t, sights, func(s manager.Status) bool { return s.Sharers == 2 })
		require.Equal(t, 1, statusAfter(t, sights, 3*time.Second+3*roundTrip).Sharers)
		require.Zero(t, statusAfter(t, sights, 6*time.Second))
	})
}

func TestWatchSeesAChangeOfPermitsAlone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.track()
		m := w.open(manager.Config{})
		lock(t, m, "vendor", manager.WithLimit(5))
		sights := watch(t.Context(), w.open(manager.Config{Recheck: never}), "vendor")
		before := statusAfter(t, sights, time.Second)
		lock(t, m, "vendor", manager.WithLimit(5), manager.WithWeight(2))
		after := statusAfter(t, sights, 3*roundTrip)
		require.Equal(t, before.Owner, after.Owner)
		require.Equal(t, []int{1, 3}, []int{before.Permits, after.Permits})
	})
}

func TestASecondWatcherGetsAFreshStatusAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{Recheck: never})
		first := watch(t.Context(), m, "job")
		require.Zero(t, statusAfter(t, first, time.Second))
		watch(t.Context(), m, "job")
		time.Sleep(roundTrip / 2) // the read for that one has run, and its reply is on its way
		require.NoError(t, w.Set("job", "another client's"))
		w.SetTTL("job", never)
		require.True(t, statusAfter(t, watch(t.Context(), m, "job"), 2*roundTrip).Locked)
	})
}

func TestAnOutageShowsOnceForEveryTrackedName(t *testing.T) {
	for name, outage := range map[string]struct {
		begin  func(*tracker, *manager.Manager)
		within time.Duration
	}{
		"silence": {func(s *tracker, m *manager.Manager) { s.cutOff(m, 5*time.Second) }, 2800 * time.Millisecond},
		"refusal": {func(s *tracker, _ *manager.Manager) {
			s.refusing.Store(true)
			time.AfterFunc(5*time.Second, func() { s.refusing.Store(false) })
		}, 750*time.Millisecond + 2*roundTrip},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				server, m := w.track(), w.open(manager.Config{})
				all := watchMany(t, m, 20)
				outage.begin(server, m)
				time.Sleep(outage.within)
				for _, sights := range all {
					requireOnly(t, statusAfter(t, sights, 0).err, manager.ErrUnavailable)
				}
				time.Sleep(7*time.Second - outage.within)
				for _, sights := range all {
					require.Zero(t, statusAfter(t, sights, 0))
				}
			})
		})
	}
}

func TestANameThatIsRefusedIsNoOutageForTheOthers(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server := w.track()
		server.denied.Store("secret")
		m := w.open(manager.Config{})
		all := watchMany(t, m, 20)
		require.ErrorContains(t, receive(t, watch(t.Context(), m, "secret")).err, "NOPERM")
		server.takeReads()
		time.Sleep(6 * time.Second)
		reads, sum := server.takeReads(), 0
		for i, sights := range all {
			require.Empty(t, sights)
			sum += reads[watched(i)]
		}
		require.LessOrEqual(t, sum, 8, "nor are they read again for it")
	})
}

func TestAnOldHolderWithNoNoteIsNotHeldBack(t *testing.T) {
	for name, holder := range map[string]struct {
		lease manager.Option
		age   time.Duration
	}{
		"just past its turn":    {manager.WithRenewedLease(30 * time.Second), 200 * time.Millisecond},
		"renewed":               {manager.WithRenewedLease(30 * time.Second), 25 * time.Second},
		"with a short lease":    {manager.WithRenewedLease(3 * time.Second), 8 * time.Second},
		"late in a fixed lease": {manager.WithFixedLease(10 * time.Second), 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				follower := w.open(manager.Config{})
				lock(t, w.open(manager.Config{}), "job", holder.lease)
				status(t, follower, "job") // which loads the script
				time.Sleep(holder.age)
				require.True(t, statusAfter(t, watch(t.Context(), follower, "job"), roundTrip).Locked)
			})
		})
	}
}

// The key of an heir has the serial of its last request, so it is no younger for being new.
func TestAnHeirThatHasWaitedLongIsNotTakenForAnOldHolder(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.track()
		w.roundTrip = time.Millisecond
		cfg := manager.Config{Turn: 20 * time.Millisecond}
		early, late := w.open(cfg), w.open(cfg)
		cfg.Recheck = 15 * time.Second
		a, b := w.open(cfg), w.open(cfg)
		first := lock(t, a, "leader", manager.WithNote("a"))
		sights := watch(t.Context(), early, "leader")
		require.Equal(t, "a", receive(t, sights).Note)
		next := w.queueUp(b, "leader", manager.WithNote("b"))
		time.Sleep(9 * time.Second)
		unlockEach(t, first)
		granted(t, next)
		seen := status(t, late, "leader")
		require.True(t, seen.Note == "" && time.Since(seen.Since) > 5*time.Second, "the key was handed over")
		require.Equal(t, "b", receive(t, watch(t.Context(), late, "leader")).Note)
		require.Equal(t, "b", receive(t, sights).Note)
	})
}

func TestWatchRefusesANameBeyondTheLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		m.LimitWatched(2)
		ctx, cancel := context.WithCancel(t.Context())
		require.Zero(t, receive(t, watch(ctx, m, "a")))
		require.Zero(t, receive(t, watch(t.Context(), m, "b")))
		require.Zero(t, receive(t, watch(t.Context(), m, "b")), "a name counts once")

		refused := watch(t.Context(), m, "c")
		err := receive(t, refused).err
		requireOnly(t, err, manager.ErrQueueFull)
		require.ErrorContains(t, err, "watches 2 names already")
		requireWatchEnds(t, refused)

		cancel()
		synctest.Wait()
		require.Zero(t, receive(t, watch(t.Context(), m, "c")))
	})
}

func TestAReadThatIsLateWhileOthersAreAnsweredIsNoOutage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{Recheck: never})
		status(t, m, "job") // which loads the script
		// The first reply comes in time, and the second does not.
		delays := map[string]time.Duration{"first": 1500 * time.Millisecond, "second": 700 * time.Millisecond}
		w.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
			if command != "EVALSHA" {
				return evictsNothing(peer, command, args...)
			}
			for name, delay := range delays {
				if slices.Contains(args, name) {
					delete(delays, name)
					time.Sleep(delay)
				}
			}
			return false
		})
		first := watch(t.Context(), m, "first")
		time.Sleep(roundTrip / 2)
		second := watch(t.Context(), m, "second")
		require.Zero(t, receive(t, first))
		require.Zero(t, receive(t, second))
	})
}

func TestWatchLeavesNoTrackingEntries(t *testing.T) {
	t.Parallel()
	t.Run("with the documented ACL", func(t *testing.T) {
		t.Parallel()
		server := redistest.NewServer(t)
		do(t, server, documentedACL(t, "Letting `Watch`")...)
		exerciseSweep(t, open(t, manager.Config{Prefix: "app:"}, "redis://locks:PASSWORD@"+server.Addr()), 1, server)
	})
	t.Run("on Redlock", func(t *testing.T) {
		slow(t)
		t.Parallel()
		group := startGroup(t, 3)
		exerciseSweep(t, open(t, manager.Config{}, group.URLs()...), len(group), group...)
	})
}
