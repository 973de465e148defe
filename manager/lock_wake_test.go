package manager_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

func TestAThousandWaitersCostOneSubscriptionAndAScriptASecond(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	a, b := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	lock(t, reachable(t, a), "job", manager.WithFixedLease(never))
	for range 1000 {
		goLock(t.Context(), b, "job")
	}
	eventually(t, "they all wait", func() bool { return b.Stats().Waiters == 1000 })
	settle(t, server, b, 0)
	channel := channels(t, server)[0]
	counts, err := do(t, server, "PUBSUB", "NUMSUB", channel).AsIntMap()
	require.NoError(t, err)
	require.EqualValues(t, 1, counts[channel])
	require.Equal(t, 1, b.Stats().Actors)

	calls := func() int {
		n, err := server.Calls("eval", "evalsha")
		require.NoError(t, err)
		return n
	}
	began, before := time.Now(), calls()
	eventually(t, "it has rechecked", func() bool { return calls() >= before+4 })
	require.Greater(t, time.Since(began), 2*750*time.Millisecond, "at least two whole rechecks, each at its shortest")
}

func TestReleaseBeforeTheSubscriptionIsNotMissed(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{Recheck: never, Timeout: never})
	h := lock(t, b, "job")
	trap := proxy.Once(redistest.Command("SUBSCRIBE"), redistest.HoldRequest)
	waiter := goLock(t.Context(), a, "job")
	receive(t, trap.Sprung())
	require.NoError(t, h.Unlock())
	trap.Release()
	granted(t, waiter)
}

func TestLostMessagesCostOneRecheck(t *testing.T) {
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{})
	proxy.DropMessages()
	h, calls := lock(t, b, "job"), a.Stats().RedisCalls
	waiter := queueUp(t, a, "job")
	settle(t, server, a, calls)
	require.NoError(t, h.Unlock())
	granted(t, waiter)
}

func TestDeadSubscriptionIsReplaced(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, protocol := range []string{"2", "3"} {
		for _, how := range []string{"killed", "silent"} {
			t.Run("RESP"+protocol+"/"+how, func(t *testing.T) {
				t.Parallel()
				server, proxy := proxied(t)
				cfg := manager.Config{Recheck: never, Timeout: time.Second}
				a, b := open(t, cfg, proxy.URL()+"?protocol="+protocol), open(t, cfg, server.URL())
				h := lock(t, b, "job")
				waiter := queueUp(t, a, "job")
				settle(t, server, a, 0)
				if how == "killed" {
					do(t, server, "CLIENT", "KILL", "TYPE", "pubsub")
				} else {
					proxy.SilenceSubscribers()
				}
				require.NoError(t, h.Unlock())
				granted(t, waiter)
			})
		}
	}
}

func TestConnectionsDoNotGrowWithNames(t *testing.T) {
	slow(t)
	const names = 5000
	server := redistest.NewServer(t)
	cfg := manager.Config{Recheck: never, Lease: never, Timeout: patience}
	a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
	var holds []*manager.Hold
	var waiters []<-chan attempt
	for i := range names {
		holds = append(holds, lock(t, a, strconv.Itoa(i)))
		waiters = append(waiters, goLock(t.Context(), b, strconv.Itoa(i)))
	}
	awaitChannels(t, server, names)
	clients, err := do(t, server, "CLIENT", "LIST").ToString()
	require.NoError(t, err)
	require.LessOrEqual(t, strings.Count(clients, "\n"), 2+2+1, "each manager's calls and subscriptions, and this question:\n%s", clients)

	for i, h := range holds {
		require.NoError(t, h.Unlock())
		require.NoError(t, granted(t, waiters[i]).Unlock())
	}
	awaitClean(t, server, a, b)
}

func TestForeignHolderIsHeardOnRedissonsChannel(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Recheck: never}, server.URL())
	do(t, server, "HSET", "job", "2c1e0c56-0f0b-4c7e-9d0a-5a1f6a1b7c11:1", "1")
	do(t, server, "PEXPIRE", "job", "3600000")
	waiter := queueUp(t, m, "job")
	awaitChannels(t, server, 2)
	// In one step, as Redisson does it, or the attempt that follows a subscription could come between.
	const unlock = `redis.call('DEL', KEYS[1]) return redis.call('PUBLISH', ARGV[1], '0')`
	require.Positive(t, number(t, server, "EVAL", unlock, "1", "job", scripts.RedissonChannel("job")))
	granted(t, waiter)
	awaitChannels(t, server, 0)
}
