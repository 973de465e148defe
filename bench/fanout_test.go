package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestFlagsSizeTheStudy(t *testing.T) {
	for args, want := range map[string]string{
		"-preset fanout":                       "2x1+0 2x50+0 2x5000+0 2x4+0 8x4+0 32x4+0 2x4+0 2x4+99 2x4+9999",
		"-processes 8,2,8":                     "2x4+0 8x4+0",
		"-processes 3 -names 1,10":             "3x4+0 3x4+9",
		"-goroutines 1,2 -processes 5,6":       "2x1+0 2x2+0 5x4+0 6x4+0",
		"-preset fanout -processes 5 -names 7": "5x4+6",
	} {
		o, err := parseOptions(strings.Fields(args+" -hold 9ms -delay 1ms"), io.Discard)
		require.NoError(t, err)
		var points []string
		for _, s := range o.sections {
			points = append(points, strings.TrimPrefix(s.Name, "fanout-"))
			assert.Equal(t, 9*time.Millisecond, s.Workload.Hold)
			assert.Equal(t, time.Millisecond, s.Workload.Delay)
		}
		assert.Equal(t, want, strings.Join(points, " "), args)
	}
}

func TestFanOutCountsSubscriptionsAtTheServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r, markdown := bench(t, "-names", "1,6", "-goroutines", "3", "-warmup", "10ms", "-duration", "300ms", "-charts", dir)

	for _, s := range r.Sections {
		require.Len(t, s.Rows, len(waysToWait))
		for _, row := range s.Rows {
			assertSound(t, row)
			m := row.Trials[0]
			onTheBusyName, ownChannels := 2, 0
			switch row.Library {
			case locks.PerGoroutine:
				onTheBusyName = 6
			case locks.Actorlock, locks.NoTurn:
				ownChannels = 2 // each process may have one, whatever it waits for
			}
			extra := *m.Subscriptions - onTheBusyName - s.Workload.Parked
			assert.GreaterOrEqual(t, extra, 0, row.Library)
			assert.LessOrEqual(t, extra, ownChannels, row.Library)
			assert.Positive(t, *m.Messages, row.Library)
			assert.Positive(t, m.RedisCPU, row.Library)
			assert.Equal(t, *m.Stayed < 1, m.HandoverP50 > 0, row.Library)
		}
	}
	assert.Contains(t, markdown, "Fan-out by waited names: 2 processes, 3 goroutines in each process, 5 ms asleep inside")
	assert.Contains(t, r.Page(), "| 6 waited names | sub-per-process | 7 |")
	requirePNG(t, filepath.Join(dir, "bench-fanout-waited-names.png"))
}

// A slower link makes the turn longer, so more grants stay in a process. Those take microseconds, and are no handovers.
func TestASlowerLinkMakesTheHandoverSlower(t *testing.T) {
	t.Parallel()
	const delay = 10 * time.Millisecond
	near, _ := bench(t, "-preset", "fanout", "-processes", "2", "-libs", locks.Actorlock)
	far, _ := bench(t, "-preset", "fanout", "-processes", "2", "-libs", locks.Actorlock, "-delay", delay.String())
	quick, slow := near.Sections[0].Rows[0].Trials[0], far.Sections[0].Rows[0].Trials[0]

	assert.Greater(t, *slow.Stayed, 0.5)
	assert.Greater(t, slow.HandoverP50, 19*time.Millisecond, "the release goes to Redis, and a message comes back")
	assert.Greater(t, slow.HandoverP50, quick.HandoverP50)
}

func TestMaxclientsCutsOffOnlyThePointsThatPassIt(t *testing.T) {
	t.Parallel()
	// With 2 × 12, only the connections beside the subscriptions pass the limit, so that is found in the trial.
	for _, goroutines := range []string{"12", "50"} {
		server := redistest.NewServer(t, "--maxclients", "25")
		r, markdown := bench(t, "-redis", server.URL(), "-goroutines", "1,"+goroutines, "-libs", "actorlock,sub-per-goroutine", "-duration", "100ms")
		few, many := r.Sections[0].Rows, r.Sections[1].Rows
		assert.NotEmpty(t, few[1].Trials)
		assert.NotEmpty(t, many[0].Trials)
		assert.Empty(t, many[1].Trials)
		assert.Contains(t, markdown, "it needs more connections than the server's maxclients of 25")
	}
}
