package manager_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// slowToDial returns cfg for a process that loses every race to connect again.
func slowToDial(cfg manager.Config) manager.Config {
	network := new(redistest.Network)
	network.SetDialTime(150 * time.Millisecond)
	cfg.ClientOption = network.Carry
	return cfg
}

// requireToldFirst has a rival take h's lock as soon as it can. By then h must be lost.
func requireToldFirst(t *testing.T, h *manager.Hold, rival *manager.Manager, name string) {
	t.Helper()
	eventually(t, "the rival has the lock", func() bool { return errorOf(rival.TryLock(t.Context(), name)) == nil })
	require.ErrorIs(t, h.Err(), manager.ErrLost, "two holders of %s", name)
}

// A holder has a second in which to connect, so this runs alone.
func TestAHolderHearsOfARestartBeforeARivalEnters(t *testing.T) {
	slow(t)
	for name, args := range map[string][]string{
		"all rights":       nil,
		"the smallest ACL": append([]string{"--user"}, documentedACL(t)[2:]...),
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.NewServer(t, args...)
			url, cfg := server.URL(), manager.Config{Prefix: "app:", Recheck: never}
			if args != nil {
				url = "redis://locks:PASSWORD@" + server.Addr()
			}
			holder, rival := reachable(t, open(t, slowToDial(cfg), url)), warm(t, open(t, cfg, url))
			holds := map[string]*manager.Hold{
				"renewed": lock(t, holder, "renewed"),
				"fixed":   lock(t, holder, "fixed", manager.WithFixedLease(never)),
				"read":    lock(t, holder, "read", manager.WithShared()),
			}
			require.NoError(t, server.Restart())
			for name, h := range holds {
				requireToldFirst(t, h, rival, name)
			}
		})
	}
}

// It compares what happens within the second's pause, so it runs alone.
func TestThePauseDelaysOnlyNewLocksOfAProcessThatKnewTheEarlierPrimary(t *testing.T) {
	slow(t)
	old, promoted, _ := replicated(t)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, old.URL()))
	kept, given := lock(t, m, "kept"), lock(t, m, "given up")
	eventually(t, "the replica has the locks", func() bool { return number(t, promoted, "EXISTS", "kept", "given up") == 2 })
	do(t, promoted, "REPLICAOF", "NO", "ONE")
	network.Move(old.Addr(), promoted.Addr())
	old.Kill()

	try := goLock(t.Context(), m, "new", manager.WithWait(0))
	require.NoError(t, kept.Extend(t.Context(), never))
	require.NoError(t, given.Unlock())
	requireFree(t, open(t, manager.Config{}, promoted.URL()), "given up")
	require.Empty(t, try, "it made no pause")
	granted(t, try)
	require.NoError(t, kept.Err())
}

func TestAFlushEndsEveryHoldAtOnce(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: never}, server.URL()))
	for _, flush := range []string{"FLUSHALL", "FLUSHDB"} {
		holds := []*manager.Hold{
			lock(t, m, "renewed"+flush),
			lock(t, m, "fixed"+flush, manager.WithFixedLease(never)),
			lock(t, m, "read"+flush, manager.WithShared()),
		}
		do(t, server, flush)
		for _, h := range holds {
			requireEnds(t, h.Context(), manager.ErrLost)
		}
	}
}

func TestAFlushOfAnotherDatabaseCostsNoHold(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: never}, server.URL()+"/1"))
	h := lock(t, m, "job")
	before := m.Stats().RedisCalls
	do(t, server, "FLUSHDB")
	awaitCalls(t, m, before+1)
	require.NoError(t, h.Unlock())
}

func TestAFixedLeaseFindsADeletedKeyAsSoonAsARenewedOne(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		renewed, fixed := lock(t, m, "renewed"), lock(t, m, "fixed", manager.WithFixedLease(never))
		time.Sleep(time.Second)
		w.Del("renewed")
		w.Del("fixed")
		requireEnds(t, renewed.Context(), manager.ErrLost)
		require.Less(t, timed(func() { requireEnds(t, fixed.Context(), manager.ErrLost) }), 3*roundTrip)
	})
}

// fillCache writes 10 MB of entries that expire after ttl.
func fillCache(t *testing.T, server *redistest.Server, ttl time.Duration) {
	t.Helper()
	for i := range 100 {
		do(t, server, "SET", "cache"+strconv.Itoa(i), strings.Repeat("x", 100<<10), "PX", strconv.FormatInt(ttl.Milliseconds(), 10))
	}
}

func evicting(t *testing.T, memory, policy string) *redistest.Server {
	t.Helper()
	return redistest.NewServer(t, "--maxmemory", memory, "--maxmemory-policy", policy, "--maxmemory-samples", "64")
}

func TestNoNewLockFollowsOneThatVolatileTTLHasEvicted(t *testing.T) {
	slow(t)
	t.Parallel()
	server := evicting(t, "6mb", "volatile-ttl")
	m := reachable(t, open(t, manager.Config{Lease: 6 * time.Second}, server.URL()))
	h := lock(t, m, "job")
	fillCache(t, server, never)
	requireEnds(t, h.Context(), manager.ErrLost)
	configure(t, server, "maxmemory", "100mb")

	_, err := m.TryLock(t.Context(), "next")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "volatile-ttl")
	eventually(t, "a lease has passed", func() bool { return errorOf(m.TryLock(t.Context(), "next")) == nil })
}

func TestAFullCacheWhoseEntriesExpireFirstStopsNoLock(t *testing.T) {
	t.Parallel()
	server := evicting(t, "6mb", "volatile-ttl")
	m := reachable(t, open(t, manager.Config{Lease: never}, server.URL()))
	kept, broken := lock(t, m, "kept"), lock(t, m, "broken")
	fillCache(t, server, time.Minute)
	require.NotEqual(t, "0", infoOf(t, server, "stats")["evicted_keys"])

	forceUnlock(t, m, "broken") // which is no eviction, though others have happened
	requireEnds(t, broken.Context(), manager.ErrLost)
	requireFree(t, m, "next")
	require.NoError(t, kept.Unlock())
}

func TestABurstOfWritesToAHalfEmptyCacheEvictsNoLock(t *testing.T) {
	t.Parallel()
	server := evicting(t, "30mb", "allkeys-lru")
	m := open(t, manager.Config{}, server.URL())
	h := lock(t, m, "job")
	fillCache(t, server, never)
	requireFree(t, m, "next")
	require.NoError(t, h.Unlock())
}
