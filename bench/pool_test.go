package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestPoolWorkloads(t *testing.T) {
	t.Parallel()
	redistest.Require(t)
	rig, err := trial.Open(t.Context(), "")
	require.NoError(t, err)
	defer rig.Close()
	plan := trial.Plan{Warmup: 10 * time.Millisecond, Duration: 500 * time.Millisecond}
	plan.Library, err = locks.Find(locks.Actorlock)
	require.NoError(t, err)

	plan.Spec = workload.Spec{Processes: 2, Goroutines: 8, Names: 4, Pool: true, Hold: 20 * time.Millisecond, Asleep: true}
	m, err := rig.Contend(t.Context(), plan)
	require.NoError(t, err)
	assert.Positive(t, m.Rate)
	assert.Zero(t, m.Errors)
	assert.Zero(t, m.Overlaps, "each holder enters the room of the name that it got")

	plan.Spec = workload.Spec{Processes: 1, Keep: 1, Lease: 3 * time.Second, Names: 8, Pool: true, Crowd: 200}
	upkeep, err := rig.Keep(t.Context(), plan)
	require.NoError(t, err)
	assert.Greater(t, upkeep.PeakGoroutines, 100)
	assert.Positive(t, upkeep.RedisCPU)
	assert.Zero(t, upkeep.Lost)
}
