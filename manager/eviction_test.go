package manager_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// guarded holds many locks on a server that may evict, and returns once their own first checks are over.
func guarded(t *testing.T, url string) (holds []*manager.Hold) {
	t.Helper()
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: 200 * time.Millisecond}, url))
	before := m.Stats().RedisCalls
	for i := range 200 {
		holds = append(holds, lock(t, m, "job"+strconv.Itoa(i)))
	}
	awaitCalls(t, m, before+2*int64(len(holds)))
	return holds
}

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
