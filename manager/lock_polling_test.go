package manager_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// withoutChannels returns the URL of a user as Redis 7 makes one: it may do anything but use a channel.
func withoutChannels(t *testing.T, server *redistest.Server) string {
	do(t, server, "ACL", "SETUSER", "deaf", "on", ">PASSWORD", "~*", "+@all", "resetchannels")
	return "redis://deaf:PASSWORD@" + server.Addr()
}

// With no recheck, only an early ask can move the lock on.
func TestAContendedNameMovesWithNoMessage(t *testing.T) {
	t.Parallel()
	for name, urls := range map[string]func(*testing.T) []string{
		"no channels": func(t *testing.T) []string { return []string{withoutChannels(t, redistest.NewServer(t))} },
		"a proxy":     func(t *testing.T) []string { return []string{redistest.Must(t, redistest.StartSharder).URL()} },
		"Redlock": func(t *testing.T) (urls []string) {
			for _, server := range startGroup(t, 3) {
				urls = append(urls, withoutChannels(t, server))
			}
			return urls
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			urls, cfg := urls(t), manager.Config{Recheck: never, Lease: never, Turn: -1}
			managers := []*manager.Manager{open(t, cfg, urls...), open(t, cfg, urls...), open(t, cfg, urls...)}
			contend(t, managers, 2, 10)
			contend(t, managers, 2, 10, manager.WithFence())
		})
	}
}

func TestAWaiterBehindRedsyncAsksSoonAndIsNoJavaWaiter(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	cfg := manager.Config{Recheck: never}
	do(t, server, "SET", "job", "redsync's", "PX", "3600000")
	m := open(t, cfg, server.URL())
	waiter := queueUp(t, m, "job")
	eventually(t, "it listens", func() bool { return len(channels(t, server)) > 0 })
	require.Equal(t, []string{scripts.WakeChannel("job", m.Stats().Process)}, channels(t, server))

	// Channels know no databases, and sharers stand back for a subscriber to Redisson's.
	for range 2 {
		lock(t, open(t, cfg, server.URL()+"/1"), "job", manager.WithLimit(2))
	}
	do(t, server, "DEL", "job")
	granted(t, waiter)
}

func TestALongWaitCostsLittleMoreWithNoMessages(t *testing.T) {
	slow(t)
	for _, holders := range [][]manager.Option{{nil}, {manager.WithShared(), manager.WithShared(), manager.WithShared()}} {
		cost := func(deaf bool) (calls int64) {
			simulate(t, func(t *testing.T, w *world) {
				for _, option := range holders {
					lock(t, w.open(manager.Config{}), "job", option)
				}
				time.Sleep(time.Second)
				if deaf {
					w.refuseSubscriptions()
				}
				w.roundTrip = time.Millisecond
				m := w.open(manager.Config{})
				before := m.Stats().RedisCalls
				goLock(t.Context(), m, "job")
				time.Sleep(10 * time.Minute)
				calls = m.Stats().RedisCalls - before
			})
			return calls
		}
		// A recheck comes after 0.875 s on average, give or take 0.07 s.
		const rechecks = 686
		require.InDelta(t, rechecks+2, cost(false), 12)
		require.Less(t, cost(true), int64(rechecks*11/10))
	}
}

// The clock is virtual, so this shows the rule and not the machine: processes that each
// ask late would keep the others waiting past their deadlines.
func TestRequestsWithADeadlineAreServedWithNoMessages(t *testing.T) {
	slow(t)
	for _, processes := range []int{3, 16, 32} {
		t.Run(strconv.Itoa(processes), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.refuseSubscriptions()
				w.roundTrip = 500 * time.Microsecond
				var managers []*manager.Manager
				for range processes {
					managers = append(managers, w.open(manager.Config{}))
				}
				random := rand.New(rand.NewPCG(1, 2))
				work := func(context.Context) error { time.Sleep(time.Millisecond); return nil }
				var requests sync.WaitGroup
				for range 600 {
					m := managers[random.IntN(processes)]
					requests.Go(func() { assert.NoError(t, m.Do(t.Context(), "job", work, manager.WithWait(time.Second))) })
					time.Sleep(time.Second / 300)
				}
				requests.Wait()
			})
		})
	}
}
