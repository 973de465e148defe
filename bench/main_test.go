package main

import (
	"encoding/json"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestMain(m *testing.M) {
	worker.Divert()
	goleak.VerifyTestMain(m)
}

// bench runs the tool once over, and returns its JSON and its Markdown.
func bench(t *testing.T, args ...string) (report.Report, string) {
	t.Helper()
	redistest.Require(t)
	path := filepath.Join(t.TempDir(), "report.json")
	var markdown strings.Builder
	require.NoError(t, run(t.Context(), append(args, "-repeats", "1", "-json", path), &markdown, io.Discard))

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var r report.Report
	require.NoError(t, json.Unmarshal(text, &r))
	return r, markdown.String()
}

func requirePNG(t *testing.T, path string) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	_, err = png.Decode(file)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func assertSound(t *testing.T, row *report.Row) {
	t.Helper()
	require.Len(t, row.Trials, 1, row.Library)
	m := row.Trials[0]
	assert.Positive(t, m.Rate, row.Library)
	assert.Positive(t, m.WaitMax, row.Library)
	assert.Positive(t, *m.Commands, row.Library)
	assert.Zero(t, m.Overlaps, row.Library)
}

func TestEveryGoLibraryRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r, markdown := bench(t, "-preset", "hot", "-processes", "2", "-goroutines", "2", "-hold", "50us",
		"-warmup", "10ms", "-charts", dir, "-cpuprofile", dir)

	require.Len(t, r.Sections, 1)
	require.Len(t, r.Sections[0].Rows, 15)
	for _, row := range r.Sections[0].Rows {
		assertSound(t, row)
		assert.Contains(t, markdown, "| "+row.Library+" ")
	}
	assert.Contains(t, markdown, "Ratios of the medians")
	requirePNG(t, filepath.Join(dir, "bench-hot.png"))
	assert.FileExists(t, filepath.Join(dir, "hot-actorlock.prof"))
}

// With one goroutine in each process, only the shared file can tell.
func TestWitnessCatchesALockThatExcludesNobody(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-libs", locks.NoLock, "-processes", "2", "-hold", "1ms")
	assert.Positive(t, r.Sections[0].Rows[0].Trials[0].Overlaps)
}

func TestWitnessCatchesTooManyPermitsAndUnguardedReads(t *testing.T) {
	t.Parallel()
	for _, preset := range []string{"limit", "readers"} {
		r, _ := bench(t, "-preset", preset, "-libs", locks.NoLock, "-processes", "1", "-goroutines", "11", "-hold", "20ms")
		assert.Positive(t, r.Sections[0].Rows[0].Trials[0].Overlaps, preset)
	}
}

func TestManyNamesRun(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-preset", "service,spread,replicas", "-libs", locks.Actorlock, "-goroutines", "2", "-delay", "1ms")
	require.Len(t, r.Sections, 3)
	for _, s := range r.Sections {
		assertSound(t, s.Rows[0])
	}
}

func TestOurReadLocksAndPermitsAreShared(t *testing.T) {
	t.Parallel()
	r, markdown := bench(t, "-preset", "read-mostly,limit", "-processes", "2", "-goroutines", "8", "-hold", "20ms")
	for _, s := range r.Sections {
		for _, row := range s.Rows {
			assertSound(t, row)
			assert.Equal(t, row.Library != locks.Actorlock, row.Trials[0].Inside > 1, row.Library)
		}
	}
	assert.Contains(t, markdown, "In read-mostly the rate of actorlock-shared is")
}

func TestLockAllTakesEveryName(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-preset", "lockall", "-libs", "redislock,redsync")
	rows := r.Sections[0].Rows
	assertSound(t, rows[0])
	assert.Greater(t, *rows[0].Trials[0].Commands, 900.0)
	assert.Contains(t, rows[1].Skipped, "many names in one call")
}

func TestReplicasAreLeftOutOnAServerThatHasNone(t *testing.T) {
	t.Parallel()
	_, markdown := bench(t, "-preset", "replicas", "-redis", redistest.NewServer(t).URL())
	assert.Contains(t, markdown, "it needs more replicas than the server's 0")
}

func TestWaitsThatTheEndCutsOffAreCounted(t *testing.T) {
	t.Parallel()
	// One goroutine holds the lock from the start until after the end, so no other wait is over.
	r, _ := bench(t, "-libs", locks.Actorlock, "-goroutines", "2", "-hold", "1s", "-warmup", "400ms")
	assert.Greater(t, r.Sections[0].Rows[0].Trials[0].WaitMax, 300*time.Millisecond)
}

func TestHeldLocksOutliveTheirLease(t *testing.T) {
	t.Parallel()
	r, _ := bench(t, "-preset", "held", "-locks", "500", "-lease", "3s")
	require.Len(t, r.Sections[0].Rows, 2)
	for _, row := range r.Sections[0].Rows {
		assert.Positive(t, row.Upkeep.BytesPerLock, row.Library)
		assert.GreaterOrEqual(t, row.Upkeep.PeakBytesPerLock, row.Upkeep.BytesPerLock, row.Library)
		assert.Zero(t, row.Upkeep.Lost, row.Library)
		assert.Zero(t, row.Upkeep.Missing, row.Library)
	}
}

func TestAnyWorkloadReportsItsSubscriptionsAndMessagesAndNothingThatItDidNotMeasure(t *testing.T) {
	t.Parallel()
	r, markdown := bench(t, "-libs", "actorlock-noturn,redislock-1ms", "-processes", "2", "-goroutines", "2", "-hold", "1ms", "-warmup", "400ms")
	ours, polling := r.Sections[0].Rows[0].Trials[0], r.Sections[0].Rows[1].Trials[0]
	assert.Positive(t, *ours.Subscriptions)
	assert.Positive(t, *ours.Messages)
	assert.Regexp(t, `Subscriptions \| Messages `, markdown)

	text, err := json.Marshal(polling)
	require.NoError(t, err)
	for _, measured := range []string{`"Subscriptions":0`, `"Messages":0`} {
		assert.Contains(t, string(text), measured)
	}
	for _, unmeasured := range []string{"Calls", "Failed", "Time", "Late", "Writer"} {
		assert.NotContains(t, string(text), unmeasured)
	}
}

func TestAGivenServerIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	require.NoError(t, server.Do("SET", "bench:theirs", "1").Error())

	// A fenced name leaves a counter, which the tool must remove.
	r, _ := bench(t, "-redis", server.URL(), "-libs", locks.Fenced, "-names", "3", "-delay", "2ms")
	assertSound(t, r.Sections[0].Rows[0])
	assert.Greater(t, r.Sections[0].Rows[0].Trials[0].WaitP50, 3900*time.Microsecond, "one round trip, rounded down")

	keys, err := server.Do("KEYS", "*").AsStrSlice()
	require.NoError(t, err)
	assert.Equal(t, []string{"bench:theirs"}, keys)
}

func TestMiniredisIsRefused(t *testing.T) {
	err := run(t.Context(), []string{"-redis", "redis://" + miniredis.RunT(t).Addr()}, io.Discard, io.Discard)
	assert.ErrorContains(t, err, "miniredis")
}

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-processes 0":                   "-processes is 0; it must be from 1",
		"-duration -1s":                  "-duration is -1s",
		"-preset warm":                   `no preset is called "warm"`,
		"-libs redsink":                  `no library is called "redsink"`,
		"-preset held -goroutines 2":     "do not apply to held",
		"-preset fanout -libs redsync":   "fanout takes only",
		"-preset hot -processes 2,8":     "several sizes apply only to fanout",
		"-processes 2,many":              "it must be a whole number",
		"-processes 2,999":               "-processes is 999",
		"-names 0,5":                     "-names 0 does not apply to fanout",
		"-preset fanout -arrivals 5":     "-arrivals does not apply to fanout",
		"-locks 5":                       "-locks needs -preset held",
		"-preset lockall -names 5":       "-names 5 does not apply to lockall",
		"-preset limit -names 0":         "-names 0 does not apply to limit",
		"-preset no-channels-3 -names 0": "-names 0 does not apply to no-channels-3",
		"-on sentinel":                   "it must be standalone, cluster or redlock",
		"-preset replicas -on cluster":   "-on does not apply to replicas",
		"-arrivals 0":                    "-arrivals is 0",
		"hot":                            "write -preset hot",
		"-speed":                         "-h lists the flags",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestRoundsAreInterleaved(t *testing.T) {
	o, err := parseOptions(strings.Fields("-preset solo,fresh -libs actorlock,redsync -repeats 2"), io.Discard)
	require.NoError(t, err)
	var order []string
	for _, s := range schedule(o.sections, o.repeats) {
		order = append(order, s.section.Name+" "+s.row.Library)
	}
	assert.Equal(t, []string{
		"solo actorlock", "solo redsync", "fresh actorlock", "fresh redsync",
		"solo redsync", "solo actorlock", "fresh redsync", "fresh actorlock",
	}, order)
}
