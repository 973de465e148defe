//go:build load

package manager_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestLoadOfACrowdAtAFullPool(t *testing.T) {
	const callers, lease = 2000, 5 * time.Second
	server, names := redistest.NewServer(t), poolOf(1024)
	owner, m := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	crowd(64, len(names), func(i int) { assert.NoError(t, errorOf(owner.Lock(t.Context(), names[i-1]))) })
	canary := lock(t, m, "canary", manager.WithRenewedLease(lease))
	time.Sleep(lease / 4) // so that the crowd comes just before a renewal

	cpu, reads := redisCPUSeconds(t, server), callsOf(t, server, "pttl")
	ctx, cancel := context.WithTimeout(t.Context(), lease)
	defer cancel()
	crowd(callers, callers, func(i int) {
		_, _ = m.LockAny(ctx, names, manager.WithWait(time.Duration(i%2)*never)) // Stats has the outcomes
	})
	cpu = redisCPUSeconds(t, server) - cpu
	reads = callsOf(t, server, "pttl") - reads
	t.Logf("Redis used %.2f s of CPU, and read %d keys; %d calls heard that the pool was full", cpu, reads, m.Stats().NotAcquired)

	require.NoError(t, canary.Unlock(), "renewed in time throughout")
	require.EqualValues(t, 1, m.Stats().Acquired)
	require.Less(t, reads, 100*len(names), "the callers share their looks")
	awaitIdle(t, m)
}

func redisCPUSeconds(t *testing.T, server *redistest.Server) (seconds float64) {
	t.Helper()
	info, err := do(t, server, "INFO", "cpu").ToString()
	require.NoError(t, err)
	for line := range strings.Lines(info) {
		if field, value, _ := strings.Cut(strings.TrimSpace(line), ":"); field == "used_cpu_sys" || field == "used_cpu_user" {
			used, err := strconv.ParseFloat(value, 64)
			require.NoError(t, err)
			seconds += used
		}
	}
	return seconds
}
