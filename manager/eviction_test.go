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

func awaitTouches(t *testing.T, server *redistest.Server, more int) {
	t.Helper()
	before := callsOf(t, server, "touch")
	eventually(t, "the keys are touched", func() bool { return callsOf(t, server, "touch") >= before+more })
}

// evictAndRetake has key evicted, and gives it to a stranger at once, so that no touch can miss it.
func evictAndRetake(t *testing.T, server *redistest.Server, key string) {
	t.Helper()
	do(t, server, "EVAL", "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], 'stranger', 1) return 1", "1", key)
	configure(t, server, "maxmemory-policy", "volatile-ttl")
	fillCache(t, server, time.Minute) // whose entries go first
}

func TestAnIdleHoldOnAServerThatMayEvictCostsNoScript(t *testing.T) {
	t.Parallel()
	server := evicting(t, "8mb", "volatile-lru")
	holds := guarded(t, server.URL())
	awaitTouches(t, server, 4)
	scripts := callsOf(t, server, "evalsha", "eval")
	awaitTouches(t, server, 6)
	require.Equal(t, scripts, callsOf(t, server, "evalsha", "eval"))

	evictAndRetake(t, server, "job7")
	requireEnds(t, holds[7].Context(), manager.ErrLost)
	require.NoError(t, holds[8].Err())
}

func TestHoldsAreCheckedWithoutTheRightToTouchOrToCount(t *testing.T) {
	t.Parallel()
	for _, denied := range []string{"-touch", "-info"} {
		t.Run(denied, func(t *testing.T) {
			t.Parallel()
			server := evicting(t, "8mb", "volatile-lru")
			do(t, server, "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", denied)
			holds := guarded(t, "redis://app:secret@"+server.Addr())
			scripts := callsOf(t, server, "evalsha")
			eventually(t, "the owners are checked, round after round", func() bool { return callsOf(t, server, "evalsha") >= scripts+10 })
			do(t, server, "EVAL", "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], 'stranger', 1) return 1", "1", "job7")
			requireEnds(t, holds[7].Context(), manager.ErrLost)
			require.NoError(t, holds[8].Err())
		})
	}
}

func TestTheTouchesEndWhenTheServerStopsEvicting(t *testing.T) {
	slow(t)
	t.Parallel()
	server := evicting(t, "8mb", "volatile-lru")
	holds := guarded(t, server.URL())
	awaitTouches(t, server, 1)
	configure(t, server, "maxmemory-policy", "noeviction")
	eventually(t, "five rounds' time goes by with no touch", func() bool {
		before := callsOf(t, server, "touch")
		time.Sleep(500 * time.Millisecond)
		return callsOf(t, server, "touch") == before
	})
	require.NoError(t, holds[0].Err())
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

func TestAnEvictionWhileTheConnectionIsCutIsKnownForOne(t *testing.T) {
	slow(t)
	t.Parallel()
	server := evicting(t, "6mb", "volatile-ttl")
	proxy := redistest.NewProxy(t, server.Addr())
	m := reachable(t, open(t, manager.Config{Lease: 10 * time.Minute}, proxy.URL()))
	h := lock(t, m, "job")
	proxy.Refuse()
	fillCache(t, server, never)
	configure(t, server, "maxmemory", "100mb")
	proxy.Heal()
	requireEnds(t, h.Context(), manager.ErrLost)

	_, err := m.TryLock(t.Context(), "next")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "volatile-ttl")
}

func TestAFullCacheWhoseEntriesExpireFirstStopsNoLock(t *testing.T) {
	t.Parallel()
	server := evicting(t, "6mb", "volatile-ttl")
	m := reachable(t, open(t, manager.Config{Lease: never}, server.URL()))
	kept, broken := lock(t, m, "kept"), lock(t, m, "broken")
	fillCache(t, server, time.Minute)
	require.NotEqual(t, "0", infoOf(t, server, "stats")["evicted_keys"])
	requireFree(t, m, "while full")

	// A broken lock has only half a second left, so a server that is still full may evict it.
	configure(t, server, "maxmemory", "100mb")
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

func TestAHolderKeepsItsKeyFromEviction(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("Redis measures idleness in seconds")
	}
	server := redistest.NewServer(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru", "--maxmemory-samples", "64")
	var log logbook
	m := open(t, manager.Config{Logger: log.logger()}, server.URL())
	require.NoError(t, m.Ping(t.Context()))
	holds := holdEachKind(t, m, manager.WithFixedLease(never))
	time.Sleep(time.Second) // so that the locks are the oldest keys
	for i := range 40 {
		do(t, server, "SET", "cache"+strconv.Itoa(i), strings.Repeat("x", 1<<20), "EX", "3600")
	}
	eventually(t, "the cache is idle", func() bool { return number(t, server, "OBJECT", "IDLETIME", "cache39") >= 3 })
	do(t, server, "CONFIG", "SET", "maxmemory", "25mb")
	eventually(t, "Redis evicts", func() bool { return number(t, server, "DBSIZE") < 30 })
	for name, h := range holds {
		require.Equal(t, 1, number(t, server, "EXISTS", name), name)
		do(t, server, "DEL", name) // as another policy might
		requireEnds(t, h.Context(), manager.ErrLost)
	}
}
