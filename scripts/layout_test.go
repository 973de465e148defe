package scripts

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// Every release must agree on these, or it would not queue with the others.
func TestLayoutIsStable(t *testing.T) {
	for lock, want := range map[string][3]string{
		"job":     {"job:actorlock:queue{job}", "redisson_lock__channel:{job}", "redisson_lock_token:{job}"},
		"{t}:job": {"{t}:job:actorlock:queue", "redisson_lock__channel:{t}:job", "redisson_lock_token:{t}:job"},
		"a{}b%":   {"a%7B%7Db%25:actorlock:queue{9485}", "redisson_lock__channel:a{}b%", "redisson_lock_token:a{}b%"},
	} {
		require.Equal(t, want, [3]string{QueueKey(lock), RedissonChannel(lock), CounterKey(lock)})
		require.Equal(t, want[0]+":actorlock/h/1/X", WakeChannel(lock, "actorlock/h/1/X"))
	}
}

func TestEveryLockHasItsOwnQueueInItsOwnSlot(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	server := redistest.Must(t, redistest.StartOneNodeCluster)
	slot := func(key string) int {
		n, err := server.Do("CLUSTER", "KEYSLOT", key).AsInt64()
		require.NoError(t, err)
		return int(n)
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"{", "}", "a", "%7B", "%", "\xff", queueSuffix}
	locks := map[string]string{}
	for range 300 {
		lock := ""
		for range 1 + random.IntN(5) {
			lock += pieces[random.IntN(len(pieces))]
		}
		queue := QueueKey(lock)
		require.Equal(t, slot(lock), Slot(lock), lock)
		require.Equal(t, Slot(lock), slot(queue), lock)
		require.Equal(t, Slot(lock), Slot(WakeChannel(lock, "actorlock/{h}/1/X")), lock)
		if other, ok := locks[queue]; ok {
			require.Equal(t, other, lock)
		}
		locks[queue] = lock
	}
}
