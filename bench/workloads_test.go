package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestEveryServerOfAClusterAndOfRedlockIsDelayedAndCounted(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-preset", "fresh-cluster,fresh-redlock", "-goroutines", "2", "-delay", "2ms", "-warmup", "10ms", "-duration", "300ms",
		"-libs", "actorlock,redsync,redsync-1ms-piped,rueidislock")
	cluster, redlock := r.Sections[0].Rows, r.Sections[1].Rows
	for _, row := range slices.Concat(cluster, redlock[:3]) {
		assertSound(t, row)
		assert.Zero(t, row.Trials[0].Errors, row.Library)
		assert.Greater(t, row.Trials[0].WaitP50, 3900*time.Microsecond, row.Library)
	}
	// redsync releases with one script on each server that has the key.
	assert.InDelta(t, 1, *cluster[1].Trials[0].Scripts, 0.4)
	assert.InDelta(t, 3, *redlock[1].Trials[0].Scripts, 1.2)
	assert.Contains(t, redlock[3].Skipped, "Redlock")
}

func TestArrivalsKeepTheirRateAndAreTimedFromWhenTheyFellDue(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-libs", locks.NoLock, "-processes", "2", "-names", "0", "-arrivals", "1000")
	assert.InEpsilon(t, 1000, r.Sections[0].Rows[0].Trials[0].Rate, 0.25)

	// Of the 700 calls, at most 8 begin. The rest are due for 350 ms on average when the trial ends.
	r, _ = bench(t, "-libs", locks.NoLock, "-arrivals", "1000", "-hold", "100ms")
	assert.Greater(t, r.Sections[0].Rows[0].Trials[0].TimeP50, 250*time.Millisecond)
}

func TestTheTimeOfALightLoadHasTheUnlockAndNotThePause(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-preset", "light", "-libs", "redislock", "-delay", "5ms", "-pause", "200ms")
	m := r.Sections[0].Rows[0].Trials[0]
	assert.Greater(t, m.TimeP50, 19*time.Millisecond, "two round trips")
	assert.Less(t, m.TimeP50, 200*time.Millisecond)
	assert.Less(t, m.Rate, 16*3/0.5+1)
}

func TestEachSharerHasAShareAndLocalHoldersHaveOne(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	for preset, shares := range map[string]int64{"sharers-10": 10, "holders-100": 1} {
		done, fields := make(chan struct{}), make(chan int64)
		go func() {
			var most int64
			for {
				select {
				case <-done:
					fields <- most
					return
				case <-time.After(20 * time.Millisecond):
				}
				keys, _ := server.Do("KEYS", "bench:????????????????:0").AsStrSlice()
				for _, key := range keys {
					n, _ := server.Do("HLEN", key).AsInt64()
					most = max(most, n)
				}
			}
		}()
		r, _ := bench(t, "-preset", preset, "-redis", server.URL())
		close(done)
		assert.Greater(t, <-fields, shares, "%s: the shares and the mode", preset)
		assertSound(t, r.Sections[0].Rows[0])
	}
}

func TestABaselineRunsInTheProgramGivenAndItsFailureCostsOnlyItsRow(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	r, markdown := bench(t, "-preset", "solo", "-libs", locks.Actorlock, "-baseline", self, "-duration", "200ms")
	assertSound(t, r.Sections[0].Rows[1])
	assert.Regexp(t, `Locks a second +\| actorlock@baseline `, markdown)

	broken := filepath.Join(t.TempDir(), "broken")
	require.NoError(t, os.WriteFile(broken, []byte("#!/bin/sh\n"), 0o755))
	var out strings.Builder
	err = run(t.Context(), []string{"-preset", "solo", "-libs", locks.Actorlock, "-baseline", broken, "-duration", "10ms"}, &out, io.Discard)
	assert.ErrorContains(t, err, "actorlock@baseline in solo")
	assert.Contains(t, out.String(), "| actorlock ")
	assert.NotContains(t, out.String(), "had only")
}

func TestHeatsLeaveOutPeersThatAreBehind(t *testing.T) {
	t.Parallel()
	r, markdown := bench(t, "-quick", "-libs", "redsync,redislock", "-names", "0", "-duration", "100ms")
	rows := r.Sections[0].Rows
	assert.Equal(t, 1, len(rows[0].Trials)+len(rows[1].Trials))
	assert.Contains(t, markdown, "lost a short heat")
}

func TestEveryPresetsRivalsCanRunIt(t *testing.T) {
	o, err := parseOptions([]string{"-preset", "all", "-redisson"}, io.Discard)
	require.NoError(t, err)
	for _, p := range presets {
		for _, peer := range slices.Concat(p.rivals, p.java) {
			s := o.sections[slices.IndexFunc(o.sections, func(s *report.Section) bool { return s.Name == p.name })]
			assert.True(t, slices.ContainsFunc(s.Rows, func(r *report.Row) bool { return r.Library == peer && r.Skipped == "" }), "%s in %s", peer, p.name)
		}
	}
}

func TestLocksAreKeptOnRedlockBesideABurst(t *testing.T) {
	t.Parallel()
	redistest.Require(t)
	rig, err := trial.Open(t.Context(), "")
	require.NoError(t, err)
	defer rig.Close()
	plan := trial.Plan{Spec: workload.Spec{On: workload.Redlock, Processes: 1, Keep: 20, Burst: 200, Lease: 3 * time.Second}}
	plan.Library, err = locks.Find(locks.Actorlock)
	require.NoError(t, err)

	upkeep, err := rig.Keep(t.Context(), plan)
	require.NoError(t, err)
	assert.Greater(t, upkeep.PeakGoroutines, 100)
	assert.Zero(t, *upkeep.Failed)
	assert.Zero(t, upkeep.Lost)
	assert.Zero(t, upkeep.Missing, "a key on three servers is one lock, and the burst's do not count")
}

func TestTheTwoHalvesOfThePageAreTheWhole(t *testing.T) {
	names := func(presets string) (names []string) {
		o, err := parseOptions([]string{"-page", "-preset", presets}, io.Discard)
		require.NoError(t, err)
		for _, s := range o.sections {
			names = append(names, s.Name)
		}
		return names
	}
	assert.ElementsMatch(t, names(all), slices.Concat(names(speeds), names(others)))
	assert.Contains(t, names(speeds), "spread-pause")
	assert.Contains(t, names(others), "idle-held")
}
