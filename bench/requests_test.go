package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// contend runs one short trial.
func contend(t *testing.T, library string, w workload.Spec) trial.Measures {
	t.Helper()
	redistest.Require(t)
	rig, err := trial.Open(t.Context(), "")
	require.NoError(t, err)
	defer rig.Close()
	plan := trial.Plan{Spec: w, Warmup: 10 * time.Millisecond, Duration: time.Second}
	plan.Library, err = locks.Find(library)
	require.NoError(t, err)
	m, err := rig.Contend(t.Context(), plan)
	require.NoError(t, err)
	return m
}

func TestCallsThatMissTheirDeadlineFail(t *testing.T) {
	t.Parallel()
	// Of 100 calls a second, the lock has room for 10.
	m := contend(t, locks.Actorlock, workload.Spec{
		Processes: 1, Goroutines: 64, Names: 1, Hold: 100 * time.Millisecond, Asleep: true, Arrivals: 100, Deadline: 200 * time.Millisecond,
	})
	assert.Greater(t, *m.Failed, 0.8)
	assert.Less(t, *m.Failed, 1.0)
	assert.Greater(t, m.WaitP99, 190*time.Millisecond, "a call that fails has waited too")
	assert.Zero(t, m.Errors)
}

// The measured processes take no lock here, so any call would be a neighbour's.
func TestNeighboursShareTheNameAndNotTheFigures(t *testing.T) {
	t.Parallel()
	m := contend(t, locks.NoLock, workload.Spec{
		Processes: 3, Goroutines: 64, Names: 1, Hold: 50 * time.Millisecond, Asleep: true,
		Arrivals: 120, Deadline: 500 * time.Millisecond, Silence: workload.BesideRedsync,
	})
	assert.Len(t, m.Served, 2)
	assert.Zero(t, *m.Calls)
	assert.Less(t, *m.Failed, *m.NeighboursFailed)
	assert.Greater(t, *m.NeighboursFailed, 0.25, "the lock has room for half of the neighbour's calls")
}

// With nobody in the way, each library needs one call to take the lock and one to release it.
func TestCallsAreCountedAlikeForEachLibrary(t *testing.T) {
	t.Parallel()
	for _, library := range []string{locks.NoTurn, "redsync-1ms"} {
		m := contend(t, library, workload.Spec{Processes: 1, Goroutines: 1, Names: 1, Arrivals: 100, Deadline: time.Second})
		assert.InDelta(t, 2, *m.Calls, 0.4, library)
	}
}

func TestThePageHasBothWaysOfHavingNoMessages(t *testing.T) {
	t.Parallel()
	r, page := bench(t, "-page", "-preset", "beside-redsync-3,no-channels-3")
	for _, s := range r.Sections {
		require.Len(t, s.Rows, 2)
		for _, row := range s.Rows {
			assert.Contains(t, page, "| `"+s.Name+"` | "+row.Library+" | ")
			assert.Positive(t, *row.Trials[0].Calls, row.Library)
			assert.Zero(t, row.Trials[0].Overlaps, row.Library)
		}
	}
	assert.Contains(t, page, "| Failed | Locks a second | Wait p99 | Calls a lock | Redis CPU a lock | Neighbours failed |")
	assert.NotContains(t, page, "Light load")
}

// Evenly spaced, these calls would be 10 ms apart, and none would find the lock taken.
func TestRequestsOfSeveralProcessesMeetAtTheLock(t *testing.T) {
	t.Parallel()
	m := contend(t, "redsync-1ms", workload.Spec{
		Processes: 4, Goroutines: 1, Names: 1, Hold: 4 * time.Millisecond, Asleep: true, Arrivals: 100, Deadline: time.Second,
	})
	assert.Greater(t, *m.Calls, 2.5)
}

func TestAGivenServerMustLackChannelsAndNeedNotAnswerInfo(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	_, markdown := bench(t, "-preset", "no-channels-3", "-redis", server.URL())
	assert.Contains(t, markdown, "it needs -redis to name a proxy or a user that cannot subscribe")

	// This user lacks what a proxy does.
	require.NoError(t, server.Do("ACL", "SETUSER", "proxy", "on", ">secret", "~*", "+@all", "-info", "-scan", "-@pubsub").Error())
	url := strings.Replace(server.URL(), "://", "://proxy:secret@", 1)
	r, markdown := bench(t, "-preset", "no-channels-3", "-libs", "redsync-1ms", "-redis", url)
	assert.Positive(t, r.Sections[0].Rows[0].Trials[0].Rate)
	assert.Contains(t, markdown, "Calls a lock")

	err := run(t.Context(), []string{"-preset", "no-channels-3,solo", "-redis", url}, io.Discard, io.Discard)
	assert.ErrorContains(t, err, "only presets with a deadline")
}
