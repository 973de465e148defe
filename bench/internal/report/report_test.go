package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/trial"
)

func rowOf(library string, kind locks.Kind, share float64, rates ...float64) *Row {
	row := &Row{Library: library, Kind: kind}
	for _, rate := range rates {
		row.Trials = append(row.Trials, trial.Measures{Rate: rate, Share: share})
	}
	return row
}

func TestRatiosUseMediansAndTheBestPeer(t *testing.T) {
	r := Report{Sections: []*Section{
		{Name: "few", Workload: trial.Workload{Processes: 4}, Rows: []*Row{rowOf("ours", locks.Ours, 1, 1500, 1700)}},
		{Name: "many", Baseline: "few", Workload: trial.Workload{Processes: 32}, Rows: []*Row{
			rowOf("ours", locks.Ours, 0.9, 9000, 1200, 10),
			rowOf("greedy", locks.Peer, 0, 2400),
			rowOf("fair", locks.JavaPeer, 0.5, 400),
			rowOf("slow", locks.Peer, 1, 100),
			rowOf("none", locks.Control, 1, 1e6),
		}},
	}}
	text := r.Markdown()
	assert.Regexp(t, `\| many +\| ours +\| 0.5× greedy +\| 3× fair +\| +0.90 \|`, text)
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
