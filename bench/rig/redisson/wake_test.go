//go:build redisson

package redisson_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

// Leases and rechecks here are an hour long, so only a message can wake a waiter.

func (f *fleet) goWakesJava(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, plain, name)
	requirePrompt(t, func() time.Duration { return f.passToJava(t, m, java, name) })
}

func (f *fleet) javaWakesGo(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, plain, name)
	requirePrompt(t, func() time.Duration { return f.passToGo(t, m, java, name) })
}

// A RedLock's waiter also moves on to its next server every 1.5 s, which is too late to pass.
func (f *fleet) redLocksWakeEachOther(t *testing.T, name string) {
	m, java := f.manager(t), f.java.open(t, red, name)
	requirePrompt(t, func() time.Duration { return f.passToJava(t, m, java, name) })
	requirePrompt(t, func() time.Duration { return f.passToGo(t, m, java, name) })
}

// requirePrompt judges the median, which a busy machine does not move far.
func requirePrompt(t *testing.T, round func() time.Duration) {
	times := make([]time.Duration, 9)
	for i := range times {
		times[i] = round()
	}
	t.Logf("median %v, longest %v", median(times), slices.Max(times))
	require.Less(t, median(times), 100*time.Millisecond)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func (f *fleet) passToJava(t *testing.T, m *manager.Manager, java rlock, name string) time.Duration {
	took := f.wake(t, name, java.lock, lock(t, m, name).Unlock)
	require.NoError(t, java.unlock())
	return took
}

func (f *fleet) passToGo(t *testing.T, m *manager.Manager, java rlock, name string) time.Duration {
	require.True(t, java.tryLock(t, patience, never))
	var hold *manager.Hold
	took := f.wake(t, name, func() (err error) {
		hold, err = m.Lock(context.Background(), name, manager.WithWait(patience))
		return err
	}, java.unlock)
	require.NoError(t, hold.Unlock())
	return took
}

// wake lets a waiter fall asleep on a held lock, and returns the time from the
// start of release until the waiter has the lock.
func (f *fleet) wake(t *testing.T, name string, wait, release func() error) time.Duration {
	t.Helper()
	f.awaitListeners(t, name, false) // the last round's
	woke := make(chan error, 1)
	go func() { woke <- wait() }()
	f.awaitListeners(t, name, true)
	f.awaitSilence(t)
	require.Empty(t, woke, "the wait ended before the release")

	start := time.Now()
	require.NoError(t, release())
	require.NoError(t, <-woke)
	return time.Since(start)
}

// awaitListeners waits until Redisson's channel for the lock has subscribers, or has none.
func (f *fleet) awaitListeners(t *testing.T, name string, want bool) {
	t.Helper()
	channel := scripts.RedissonChannel(name)
	listens := func(s *redistest.Server) bool {
		classic, _ := s.Do("PUBSUB", "NUMSUB", channel).AsIntMap()
		sharded, _ := s.Do("PUBSUB", "SHARDNUMSUB", channel).AsIntMap() // Redis 6 has none
		return classic[channel]+sharded[channel] > 0
	}
	require.Eventually(t, func() bool { return slices.ContainsFunc(f.primaries, listens) == want },
		patience, 5*time.Millisecond, "listeners on %s: want %v", channel, want)
}

// awaitSilence waits until no more scripts run. Waiters of both sides try again
// once they have subscribed, and that attempt must not pass for a wake-up.
func (f *fleet) awaitSilence(t *testing.T) {
	t.Helper()
	require.NoError(t, redistest.AwaitSilence(f.primaries...))
}

// An empty log proves something only if a bad message would have shown in it.
func TestRedissonLogsABadMessage(t *testing.T) {
	server := redistest.NewServer(t)
	eachVersion(t, func(t *testing.T, classpath string) {
		f := &fleet{startJVM(t, classpath, standalone, server.URL()), []string{server.URL()}, redistest.Group{server}}
		f.java.noisy = true
		name := t.Name()
		hold := lock(t, f.manager(t), name)
		f.wake(t, name, f.java.open(t, plain, name).lock, func() error {
			require.NoError(t, server.Do("PUBLISH", scripts.RedissonChannel(name), "not a number").Error())
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.Contains(t, f.java.log(t), "ERROR")
			}, patience, 10*time.Millisecond)
			return hold.Unlock()
		})
	})
}
