package manager_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
	"github.com/actorlock/actorlock/scripts"
)

func TestReadersResumeBehindADeadWriter(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		a, b := w.open(manager.Config{}), w.open(manager.Config{})
		lock(t, a, "job", manager.WithShared())
		w.queueUp(b, "job")
		reader := w.queueUp(a, "job", manager.WithShared())
		require.Empty(t, reader)
		w.cutOff(b, time.Minute)
		require.Less(t, timed(func() { granted(t, reader) }), 2*time.Second, "two rechecks")
	})
}

func TestSharersShareTheirRenewalsAndLeaveNoneBehind(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		var holds []*manager.Hold
		for range 20 {
			holds = append(holds, lock(t, m, "job", manager.WithShared()))
			time.Sleep(300 * time.Millisecond)
		}
		calls := m.Stats().RedisCalls
		inner := nest(t, m, holds[0], manager.WithShared())
		require.Equal(t, calls, m.Stats().RedisCalls)
		time.Sleep(100 * time.Second)
		require.InDelta(t, 10, m.Stats().RedisCalls-calls, 1, "one for each third of the lease")

		unlockEach(t, append(holds, inner)...)
		require.Empty(t, w.Keys())
		calls = m.Stats().RedisCalls
		time.Sleep(100 * time.Second)
		require.Equal(t, calls, m.Stats().RedisCalls)
	})
}

func TestCutOffSharerIsToldFirstAndDoesNotComeBack(t *testing.T) {
	for _, share := range []manager.Option{manager.WithShared(), manager.WithLimit(1)} {
		simulate(t, func(t *testing.T, w *world) {
			cfg := manager.Config{Lease: 3 * time.Second, Timeout: time.Minute}
			a, b := w.open(cfg), w.open(cfg)
			h := lock(t, a, "job", share)
			w.cutOff(a, 2*cfg.Lease)
			requireEnds(t, h.Context(), manager.ErrLost)
			require.True(t, w.Exists("job"))
			unlockEach(t, lock(t, b, "job"))

			for range 1000 { // its renewal arrives in this time
				time.Sleep(roundTrip / 2)
				require.False(t, w.Exists("job"))
			}
			requireOnly(t, h.Unlock(), manager.ErrLost)
		})
	}
}

func TestReleasesThatMeetRenewalsAreNoLoss(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const lease = 900 * time.Millisecond
		managers := []*manager.Manager{w.open(manager.Config{Lease: lease}), w.open(manager.Config{Lease: lease})}
		inside := witness{capacity: 25}
		crowd(200, 400, func(i int) {
			stay := lease/3 + time.Duration(i%41-20)*roundTrip/10
			assert.NoError(t, managers[i%2].Do(t.Context(), "job", inside.visitAs(1, stay), manager.WithLimit(25)))
		})
		require.Zero(t, inside.overlaps.Load())
		require.Zero(t, managers[0].Stats().Lost+managers[1].Stats().Lost)
		awaitIdle(t, managers...)
		require.Empty(t, w.Keys())
	})
}

func TestWaitingProcessesDividePermitsThatComeFreeTogether(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		whole := lock(t, w.open(manager.Config{}), "job", permits(10, 10)...)
		var rivals [2][]<-chan attempt
		for i := range rivals {
			m := w.open(manager.Config{})
			for range 10 {
				rivals[i] = append(rivals[i], w.queueUp(m, "job", manager.WithLimit(10)))
			}
		}
		unlockEach(t, whole)
		time.Sleep(10 * roundTrip)
		var served [2]int
		for i, callers := range rivals {
			for _, c := range callers {
				served[i] += len(c)
			}
		}
		// The first takes half, and the second at least half of the rest. They race for the last two.
		require.Contains(t, [][2]int{{5, 5}, {6, 4}, {7, 3}}, served)
	})
}

func TestResentAcquireTakesOnePermit(t *testing.T) {
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Recheck: never})
	var holds []*manager.Hold
	for i := range 2 { // its process's first, and then one more
		trap := proxy.Once(running("acquire"), redistest.DropReply)
		holds = append(holds, lock(t, a, "job", manager.WithLimit(3)))
		require.NoError(t, trap.Replay())
		require.Equal(t, i+1, status(t, b, "job").Permits)
	}
	unlockEach(t, holds...)
	requireFree(t, b, "job", permits(3, 3)...)
	awaitClean(t, server, a, b)
}

func TestLateReleaseFreesNoPermitInUse(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{})
	kept := lock(t, a, "job", permits(1, 3)...)
	keepOne := proxy.Once(running("release"), redistest.Record)
	unlockEach(t, lock(t, a, "job", permits(1, 3)...))
	h := lock(t, a, "job", permits(2, 3)...)
	require.NoError(t, keepOne.Replay())
	requireTaken(t, b, "job", permits(1, 3)...)
	unlockEach(t, h, kept)
}

func TestAbandonedPermitsLeaveNoKeyAndSpareALongOne(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	cfg, limit := manager.Config{Timeout: patience}, manager.WithLimit(2)
	dead, live := open(t, cfg, server.URL()), open(t, cfg, server.URL())
	names := numbered(1000)
	long := lock(t, live, names[0], limit, manager.WithFixedLease(never))
	crowd(20, len(names), func(i int) {
		h, err := dead.Lock(t.Context(), names[i-1], limit, manager.WithRenewedLease(3*time.Second))
		if assert.NoError(t, err) && i%10 != 1 {
			assert.NoError(t, h.Unlock())
		}
	})
	crash(t, dead)
	eventually(t, "they lapse", func() bool { return len(list(t, server, "KEYS", "*")) == 1 && status(t, live, names[0]).Permits == 1 })
	unlockEach(t, long)
	awaitClean(t, server, live)
}

func TestRedlockVoteLostForMoreReadersEvictsNone(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	cfg, read := manager.Config{Turn: -1, Recheck: never}, manager.WithShared()
	a, b := open(t, cfg, servers.URLs()...), open(t, cfg, servers.URLs()...)
	calls := reachable(t, a).Stats().RedisCalls
	h := lock(t, a, "job", read)
	awaitCalls(t, a, calls+2) // the renewal that puts the share on every server
	awaitKey(t, servers, "job", 1)
	queueUp(t, b, "job")
	for _, server := range servers {
		awaitChannels(t, server, 1)
	}
	awaitCalls(t, b, 2)
	do(t, servers[0], "DEL", scripts.QueueKey("job")) // so this server alone lets a reader in
	requireTaken(t, a, "job", read)
	servers[1].Kill() // so the hold needs that server's vote
	awaitAsked(t, h)
	unlockEach(t, h)
}

func TestSharedHoldsUnderManagertestAndMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, reader := managertest.NewServer(t), metric.NewManualReader()
		cfg := manager.Config{Logger: new(logbook).logger(), MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))}
		a, b := srv.Manager(cfg), srv.Manager(cfg)
		holds := []*manager.Hold{lock(t, a, "job", manager.WithShared()), lock(t, a, "job", permits(1, 2)...), lock(t, b, "job", permits(1, 2)...)}
		requireTaken(t, b, "job", permits(1, 2)...)
		time.Sleep(time.Minute)
		require.Equal(t, []string{"job"}, srv.Held())
		srv.Lose("job")
		for _, h := range holds {
			requireOnly(t, h.Unlock(), manager.ErrLost)
		}
		require.Empty(t, srv.Held())
		got := collect(t, reader)
		for name, want := range map[string]int64{
			"actorlock.wait.duration{actorlock.outcome=acquired}": 3, "actorlock.wait.duration{actorlock.outcome=not_acquired}": 1,
			"actorlock.hold.duration{}": 3, "actorlock.lost{}": 3,
		} {
			require.Equal(t, want, got[name], name)
		}
	})
}

func TestTheNumberOfSharingProcessesHasALimit(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	fill := []string{"HSET", "config", "mode", "shared"}
	for i := range 4095 {
		fill = append(fill, fmt.Sprintf("actorlock/host/%d/X:2/2/0/%d", i, time.Now().Add(never).UnixMicro()), "1")
	}
	do(t, server, fill...)
	do(t, server, "PEXPIRE", "config", "3600000")
	a, b := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	last, beside := lock(t, a, "config", manager.WithShared()), lock(t, a, "config", manager.WithShared())
	_, err := b.Lock(t.Context(), "config", manager.WithShared())
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "4096 processes")
	unlockEach(t, last, beside)
	requireFree(t, b, "config", manager.WithShared())
}
