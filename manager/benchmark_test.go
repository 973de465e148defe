package manager_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func benchmark(b *testing.B, cfg manager.Config, goroutines int, name func(i int) string, opts ...manager.Option) {
	m := warm(b, open(b, cfg, redistest.NewServer(b).URL()))
	b.ReportAllocs()
	b.ResetTimer()
	crowd(goroutines, b.N, func(i int) {
		if err := m.Do(context.Background(), name(i), nothing, opts...); err != nil {
			b.Error(err)
		}
	})
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "locks/s")
	assert.Zero(b, m.Stats().Lost)
}

func oneName(int) string { return "hot" }

// BenchmarkHandoff has 1,000 goroutines on one name, with and without local handoff.
func BenchmarkHandoff(b *testing.B) {
	for _, lease := range []struct {
		name   string
		option manager.Option
	}{{"renewed", nil}, {"fixed", manager.WithFixedLease(30 * time.Second)}} {
		b.Run(lease.name+"/on", func(b *testing.B) { benchmark(b, manager.Config{}, 1000, oneName, lease.option) })
		b.Run(lease.name+"/off", func(b *testing.B) { benchmark(b, manager.Config{Turn: -1}, 1000, oneName, lease.option) })
	}
}

func BenchmarkHandoffWithMetrics(b *testing.B) {
	provider := metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()))
	benchmark(b, manager.Config{MeterProvider: provider}, 1000, oneName)
}

func BenchmarkUncontended(b *testing.B) { benchmark(b, manager.Config{}, 1, oneName) }

func BenchmarkNewNames(b *testing.B) { benchmark(b, manager.Config{}, 256, strconv.Itoa) }

// BenchmarkRedlockContended has four managers take turns at one name, and reports
// what a lock costs the three servers together.
func BenchmarkRedlockContended(b *testing.B) {
	servers := redistest.Group{redistest.NewServer(b), redistest.NewServer(b), redistest.NewServer(b)}
	managers := make(chan *manager.Manager, 4)
	for range cap(managers) {
		managers <- warm(b, open(b, manager.Config{}, servers.URLs()...))
	}
	for _, server := range servers {
		do(b, server, "CONFIG", "RESETSTAT")
	}
	b.ResetTimer()
	crowd(cap(managers), b.N, func(int) {
		m := <-managers
		defer func() { managers <- m }()
		assert.NoError(b, m.Do(context.Background(), "hot", func(context.Context) error {
			for began := time.Now(); time.Since(began) < 200*time.Microsecond; {
			}
			return nil
		}))
	})
	b.StopTimer()
	var scripts, commands int
	for _, server := range servers {
		calls, err := server.Calls("EVALSHA", "EVAL")
		require.NoError(b, err)
		stats, err := server.Info("stats")
		require.NoError(b, err)
		all, err := strconv.Atoi(stats["total_commands_processed"])
		require.NoError(b, err)
		scripts, commands = scripts+calls, commands+all
	}
	b.ReportMetric(float64(scripts)/float64(b.N), "scripts/op")
	b.ReportMetric(float64(commands)/float64(b.N), "commands/op")
}

// BenchmarkSiblings queues many re-entries at one hold. The time for each must not grow with their number.
func BenchmarkSiblings(b *testing.B) {
	for _, n := range []int{5_000, 50_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			m := managertest.NewServer(b).Manager(manager.Config{})
			ctx := lock(b, m, "job").Context()
			for b.Loop() {
				first := granted(b, goLock(ctx, m, "job"))
				var started, siblings sync.WaitGroup
				started.Add(n)
				for range n {
					siblings.Go(func() {
						started.Done()
						assert.NoError(b, m.Do(ctx, "job", context.Cause))
					})
				}
				started.Wait()
				assert.NoError(b, first.Unlock())
				siblings.Wait()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/sibling")
		})
	}
}
