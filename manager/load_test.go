//go:build load

package manager_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

var loads = []struct {
	name string
	size int
	run  func(t testing.TB, server *redistest.Server, m *manager.Manager, n int)
}{
	{"waiters", 100_000, waitOnOneName},
	{"waited names", 10_000, waitOnManyNames},
	{"new names", 1_000_000, useNamesOnce},
}

// waitOnOneName queues n callers, of whom every other one cancels.
func waitOnOneName(t testing.TB, _ *redistest.Server, m *manager.Manager, n int) {
	h := lock(t, m, "hot")
	impatient, cancel := context.WithCancel(t.Context())
	var served, cancelled atomic.Int64
	done := make(chan struct{})
	go func() {
		defer close(done)
		crowd(n, n, func(i int) {
			if i%2 == 0 && assert.ErrorIs(t, m.Do(impatient, "hot", nothing), context.Canceled) {
				cancelled.Add(1)
			} else if assert.NoError(t, m.Do(t.Context(), "hot", nothing)) {
				served.Add(1)
			}
		})
	}()
	eventually(t, "they all wait", func() bool { return m.Stats().Waiters == n })
	cancel()
	eventually(t, "half have left", func() bool { return cancelled.Load() == int64(n/2) })
	require.NoError(t, h.Unlock())
	receive(t, done)
	require.EqualValues(t, n/2, served.Load())
}

// waitOnManyNames waits for n names that another process holds and then releases.
func waitOnManyNames(t testing.TB, server *redistest.Server, m *manager.Manager, n int) {
	holder := startProcess(t, "collector", server.URL(), strconv.Itoa(n))
	holder.awaitReady(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		crowd(n, n, func(i int) { assert.NoError(t, m.Do(t.Context(), strconv.Itoa(i), nothing)) })
	}()
	eventually(t, "they all wait", func() bool { return m.Stats().Subscriptions == n })
	require.NoError(t, holder.Input.Close())
	require.NoError(t, holder.Wait(), "it lost no lock")
	receive(t, done)
}

func useNamesOnce(t testing.TB, _ *redistest.Server, m *manager.Manager, n int) {
	before := m.Stats().RedisCalls
	crowd(256, n, func(i int) { assert.NoError(t, m.Do(t.Context(), strconv.Itoa(i), nothing)) })
	require.InEpsilon(t, 2*n, m.Stats().RedisCalls-before, 0.01)
}

func heap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLoad(t *testing.T) {
	// The runtime keeps a record of every goroutine that it has ever had at once.
	var parked sync.WaitGroup
	parked.Add(110_000)
	crowd(110_000, 110_000, func(int) { parked.Done(); parked.Wait() })

	for _, load := range loads {
		t.Run(load.name, func(t *testing.T) {
			server := redistest.NewServer(t)
			m := open(t, manager.Config{}, server.URL())
			canary := lock(t, m, "canary", manager.WithRenewedLease(3*time.Second))
			before := heap()

			load.run(t, server, m, load.size)
			require.NoError(t, canary.Unlock(), "renewed in time throughout")
			awaitClean(t, server, m)
			kept := heap() - before
			t.Logf("the heap kept %d KiB", kept>>10)
			require.Less(t, kept, int64(4<<20), "maps keep their buckets, but nothing else stays")
		})
	}
}

// BenchmarkLoad shows whether time grows with the work: compare ns/unit.
func BenchmarkLoad(b *testing.B) {
	for _, load := range loads {
		for _, n := range []int{load.size / 10, load.size} {
			b.Run(fmt.Sprint(load.name, "/", n), func(b *testing.B) {
				server := redistest.NewServer(b)
				m := open(b, manager.Config{}, server.URL())
				for b.Loop() {
					load.run(b, server, m, n)
					awaitIdle(b, m)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/unit")
			})
		}
	}
}

func TestLoadOfRenewalsOutlastsAnOutage(t *testing.T) {
	const n = 100_000
	server := redistest.NewServer(t)
	m := open(t, manager.Config{}, server.URL())
	holds := make([]*manager.Hold, n)
	began := time.Now()
	crowd(256, n, func(i int) {
		h, err := m.Lock(t.Context(), strconv.Itoa(i))
		assert.NoError(t, err)
		holds[i-1] = h
	})
	taken := time.Now()

	// Every renewal falls due, fails and is retried, and then they all come at once.
	server.Freeze()
	time.Sleep(max(time.Until(began.Add(17*time.Second)), 5*time.Second))
	server.Thaw()
	time.Sleep(time.Until(taken.Add(30 * time.Second)))
	require.Positive(t, m.Stats().FailedRenewals)
	require.Zero(t, m.Stats().Lost)
	crowd(256, n, func(i int) { assert.NoError(t, holds[i-1].Unlock()) })
}

func TestLoadOfKeysThatAreNotLocks(t *testing.T) {
	const keys, locks, page = 1_000_000, 1_000, 10_000
	// Half are hashes with an expiry, as a lock is, so List must look into each.
	const fill = `for i = ARGV[1], ARGV[1] + ARGV[2] - 1, 2 do
		redis.call('SET', 'text' .. i, 'x')
		redis.call('HSET', 'hash' .. i, 'field', 'x')
		redis.call('EXPIRE', 'hash' .. i, 3600)
	end return 1`
	server := redistest.NewServer(t)
	for from := 0; from < keys; from += page {
		do(t, server, "EVAL", fill, "0", strconv.Itoa(from), strconv.Itoa(page))
	}
	m := open(t, manager.Config{}, server.URL())
	var held []string
	for i := range locks {
		held = append(held, strconv.Itoa(i))
		h := lock(t, m, held[i], manager.WithRenewedLease(3*time.Second))
		defer func() { assert.NoError(t, h.Unlock(), "renewed in time throughout") }()
	}

	began := time.Now()
	found := slices.Collect(maps.Keys(listed(t, m, "")))
	t.Logf("List took %v", time.Since(began))
	require.ElementsMatch(t, held, found)
}
