package report

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

func rowOf(library string, kind locks.Kind, share float64, rates ...float64) *Row {
	row := &Row{Library: library, Kind: kind}
	for _, rate := range rates {
		row.Trials = append(row.Trials, trial.Measures{Rate: rate, Share: &share})
	}
	return row
}

func TestRatiosUseMediansAndTheBestPeer(t *testing.T) {
	r := Report{Sections: []*Section{
		{Name: "few", Workload: workload.Spec{Processes: 4, Goroutines: 1}, Rows: []*Row{rowOf("ours", locks.Ours, 1, 1500, 1700)}},
		{Name: "many", Baseline: "few", Workload: workload.Spec{Processes: 32, Goroutines: 1}, Rows: []*Row{
			rowOf("ours", locks.Ours, 0.9, 9000, 1200, 10),
			rowOf("greedy", locks.Peer, 0, 2400),
			rowOf("fair", locks.Peer, 0.5, 400),
			rowOf("ours"+BaselineSuffix, locks.Baseline, 1, 600),
			rowOf("slow", locks.Peer, 1, 100),
			rowOf("none", locks.Control, 1, 1e6),
		}},
	}}
	text := r.Markdown()
	assert.Regexp(t, `\| many +\| ours +\| Locks a second +\| greedy +\| +1,200 \| +2,400 \| +0.5× \|`, text)
	assert.Regexp(t, `\| fair \(the best that starves nobody\) \| +1,200 \| +400 \| +3× \|`, text)
	assert.Regexp(t, `\| Least/most +\| slow +\| +0.90 \| +1.00 \| +0.9× \|`, text)
	assert.Regexp(t, `\| Locks a second +\| ours@baseline +\| +1,200 \| +600 \| +2× \|`, text)
	assert.Regexp(t, `\| ours +\| +1,200 \| +10 to 9,000 \|`, text)
	assert.Contains(t, text, "With 32 processes ours has 0.75 of its rate with 4")
}

func TestBrokenSeesOneBadTrialAndOneMissingKey(t *testing.T) {
	r := Report{Sections: []*Section{{Name: "s", Rows: []*Row{
		{Library: "sound", Trials: []trial.Measures{{}}, Upkeep: &trial.Upkeep{}},
		{Library: "overlapping", Trials: []trial.Measures{{}, {Overlaps: 1}, {}}},
		{Library: "forgetful", Upkeep: &trial.Upkeep{Missing: 1}},
	}}}}
	assert.Equal(t, []string{"overlapping in s", "forgetful in s"}, r.Broken())
}

func TestWaitsAndRedisCPUAreComparedWithTheRightPeer(t *testing.T) {
	row := func(library string, kind locks.Kind, versus string, m trial.Measures) *Row {
		return &Row{Library: library, Kind: kind, Versus: versus, Trials: []trial.Measures{m}}
	}
	r := Report{Sections: []*Section{{Name: "s", Workload: workload.Spec{Processes: 1, Goroutines: 1, Names: 1, Limit: 10}, Rows: []*Row{
		row("ours", locks.Ours, "", trial.Measures{Rate: 300, WaitP99: 10, RedisCPU: 8, Inside: 9.25}),
		row("variant", locks.Ours, "ours", trial.Measures{Rate: 240}),
		row("fast", locks.Peer, "", trial.Measures{Rate: 200, WaitP99: 40, RedisCPU: 80}),
		row("light", locks.Peer, "", trial.Measures{Rate: 100, WaitP99: 5, RedisCPU: 10}),
	}}}}
	text := r.Markdown()
	assert.Regexp(t, `\| Locks a second +\| fast .* 1.5× \|`, text)
	assert.Regexp(t, `\| Wait p99 +\| light .* 2× \|`, text)
	assert.Regexp(t, `\| Redis CPU a lock +\| light .* 0.8× \|`, text)
	assert.Contains(t, text, "In s the rate of variant is 0.8× ours.")
	assert.Contains(t, text, " 92.5% |")
}

func TestOnlyRivalsAndTheWinnersOfHeatsGoOn(t *testing.T) {
	peer := func(library string, share, rate float64) *Row {
		return &Row{Library: library, Kind: locks.Peer, Rival: library == "rival", Heat: &trial.Measures{Rate: rate, Share: &share}}
	}
	s := Section{Against: "named", Rows: []*Row{
		{Library: "ours"}, peer("greedy", 0, 9000), peer("behind", 0, 8000), peer("fair", 0.5, 400), peer("named", 1, 2), peer("rival", 1, 1),
	}}
	for _, row := range s.Rows {
		assert.Equal(t, row.Library == "behind", s.Outclassed(row), row.Library)
	}
}

func TestThePageRanksALightLoadByTimeAndGivesOurFiguresOnce(t *testing.T) {
	timed := func(library string, kind locks.Kind, rate float64, d time.Duration) *Row {
		return &Row{Library: library, Kind: kind, Trials: []trial.Measures{{Rate: rate, Time: d, TimeP99: 2 * d, RedisCPU: d / 100}}}
	}
	r := Report{Repeats: 2, Sections: []*Section{
		{Name: "light", Against: "busy", Workload: workload.Spec{Processes: 1, Goroutines: 1, Pause: time.Millisecond}, Rows: []*Row{
			timed(locks.Actorlock, locks.Ours, 1, 3*time.Millisecond),
			timed("busy", locks.Peer, 9, 6*time.Millisecond),
			timed("prompt", locks.Peer, 1, 2*time.Millisecond),
		}},
		{Name: "solo", Workload: workload.Spec{Processes: 1, Goroutines: 1}, Rows: []*Row{
			rowOf(locks.Actorlock, locks.Ours, 1, 50, 50), rowOf("go", locks.Peer, 1, 100, 100), rowOf("java", locks.JavaPeer, 1, 200, 200),
		}},
	}}
	page := r.Page()
	assert.Contains(t, page, "| `light` | prompt | 1.5× | 3 ms / 2 ms | 6 ms / 4 ms | 30 µs / 20 µs |\n"+
		"| `light` | busy (not the best) | 0.5× | ″ / 6 ms | ″ / 12 ms | ″ / 60 µs |\n\n## Flat out")
	assert.Contains(t, page, "| `solo` | go | 0.5× | 50 / 100 |")
	assert.Contains(t, page, "| `solo` | java | 200 | 0.25× |")
	assert.Contains(t, page, "prompt had only 1 trial in light")
}

func TestProcessesThatPauseAreRankedByRateBesideThoseThatDoNot(t *testing.T) {
	row := func(library string, kind locks.Kind, rate float64, p99 time.Duration) *Row {
		return &Row{Library: library, Kind: kind, Trials: []trial.Measures{{Rate: rate, WaitP99: p99}}}
	}
	r := Report{Repeats: 1, Sections: []*Section{{Name: "paused", Workload: workload.Spec{Processes: 4, Goroutines: 1, Pause: time.Millisecond, ByRate: true}, Rows: []*Row{
		row(locks.Actorlock, locks.Ours, 300, time.Millisecond),
		row("fast", locks.Peer, 200, 9*time.Millisecond),
		row("even", locks.Peer, 100, 3*time.Millisecond),
	}}}}
	page := r.Page()
	assert.NotContains(t, page, "Light load")
	assert.Contains(t, page, "| `paused` | fast | 1.5× | 300 / 200 | 1 ms / 9 ms |  |  |  |")
	assert.Contains(t, page, "| `paused` | even (the best p99 that starves nobody) | 3× | ″ / 100 | ″ / 3 ms |")
}

func TestAPeerThatIsBehindAfterTwoTrialsGetsNoMore(t *testing.T) {
	best, behind, untried := rowOf("best", locks.Peer, 1, 9, 9), rowOf("behind", locks.Peer, 1, 5, 5), rowOf("untried", locks.Peer, 1, 5)
	s := Section{Rows: []*Row{best, behind, untried}}
	assert.False(t, s.Beaten(behind), "with no heats, all get all their trials")
	for _, row := range s.Rows {
		row.Heat = &trial.Measures{}
		assert.Equal(t, row == behind, s.Beaten(row), row.Library)
	}
}

func TestAChartStatesWhatIsFixedAndMarksWhatWasCutOff(t *testing.T) {
	w := workload.Spec{Processes: 2, Goroutines: 4, Names: 1, Hold: 5 * time.Millisecond, Asleep: true, Pause: time.Millisecond, Delay: time.Millisecond}
	r := Report{Sections: []*Section{
		{Axis: ByProcesses, Value: 2, Workload: w, Rows: []*Row{rowOf("herd", locks.Model, 1, 10)}},
		{Axis: ByProcesses, Value: 2000, Workload: w, Rows: []*Row{{Library: "herd", Skipped: "needs more connections"}}},
	}}
	marked, err := r.fanOutChart(r.Sections)
	require.NoError(t, err)
	assert.Equal(t, "Fixed: 4 goroutines in each process, 1 waited name, 5 ms asleep inside, 1 ms pauses, 1 ms of delay each way.", marked.heading[0])
	assert.Equal(t, []string{"× herd at 2,000 needs more connections"}, marked.notes)

	r.Sections[1].Rows[0].Skipped = ""
	plain, err := r.fanOutChart(r.Sections)
	require.NoError(t, err)
	marked.notes = nil
	assert.False(t, reflect.DeepEqual(plain.draw().Image(), marked.draw().Image()), "the panels have a cross")
}
