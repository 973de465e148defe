package manager_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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
