package report

import (
	"slices"

	"github.com/actorlock/actorlock/bench/internal/trial"
)

// A measure picks one figure from a trial. Durations are in seconds.
type measure func(trial.Measures) float64

func rate(m trial.Measures) float64             { return m.Rate }
func share(m trial.Measures) float64            { return m.Share }
func inside(m trial.Measures) float64           { return m.Inside }
func meanTime(m trial.Measures) float64         { return m.Time.Seconds() }
func timeP50(m trial.Measures) float64          { return m.TimeP50.Seconds() }
func timeP99(m trial.Measures) float64          { return m.TimeP99.Seconds() }
func lateP50(m trial.Measures) float64          { return m.LateP50.Seconds() }
func waitP50(m trial.Measures) float64          { return m.WaitP50.Seconds() }
func waitP90(m trial.Measures) float64          { return m.WaitP90.Seconds() }
func redisLoad(m trial.Measures) float64        { return m.RedisLoad }
func clientLoad(m trial.Measures) float64       { return m.ClientLoad }
func waitP99(m trial.Measures) float64          { return m.WaitP99.Seconds() }
func waitMax(m trial.Measures) float64          { return m.WaitMax.Seconds() }
func writerWaitP99(m trial.Measures) float64    { return m.WriterWaitP99.Seconds() }
func handoverP50(m trial.Measures) float64      { return m.HandoverP50.Seconds() }
func handoverP99(m trial.Measures) float64      { return m.HandoverP99.Seconds() }
func failed(m trial.Measures) float64           { return m.Failed }
func neighboursFailed(m trial.Measures) float64 { return m.NeighboursFailed }
func calls(m trial.Measures) float64            { return m.Calls }
func reads(m trial.Measures) float64            { return m.Reads }
func scripts(m trial.Measures) float64          { return m.Scripts }
func commands(m trial.Measures) float64         { return m.Commands }
func messages(m trial.Measures) float64         { return m.Messages }
func clientCPU(m trial.Measures) float64        { return m.ClientCPU.Seconds() }
func redisCPU(m trial.Measures) float64         { return m.RedisCPU.Seconds() }
func connections(m trial.Measures) float64      { return float64(m.Connections) }
func subscriptions(m trial.Measures) float64    { return float64(m.Subscriptions) }
func overlaps(m trial.Measures) float64         { return float64(m.Overlaps) }
func failures(m trial.Measures) float64         { return float64(m.Errors) }

func (r *Row) sorted(of measure) []float64 {
	values := make([]float64, len(r.Trials))
	for i, m := range r.Trials {
		values[i] = of(m)
	}
	slices.Sort(values)
	return values
}

func (r *Row) median(of measure) float64 {
	v := r.sorted(of)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

func (r *Row) bounds(of measure) (least, most float64) {
	v := r.sorted(of)
	return v[0], v[len(v)-1]
}

func (r *Row) total(of measure) (sum float64) {
	for _, m := range r.Trials {
		sum += of(m)
	}
	return sum
}

// A yardstick is a measure by which libraries are ranked.
type yardstick struct {
	title  string
	of     measure
	format func(float64) string
	less   bool // is better
}

var (
	byRate     = yardstick{"Locks a second", rate, figure, false}
	byTime     = yardstick{"Time in lock and unlock", meanTime, duration, true}
	byTimeP50  = yardstick{"Time p50", timeP50, duration, true}
	byTimeP99  = yardstick{"Time p99", timeP99, duration, true}
	byWaitP99  = yardstick{"Wait p99", waitP99, duration, true}
	byShare    = yardstick{"Least/most", share, hundredths, false}
	byFailed   = yardstick{"Failed", failed, percent, true}
	byCalls    = yardstick{"Calls a lock", calls, figure, true}
	byRedisCPU = yardstick{"Redis CPU a lock", redisCPU, duration, true}
)

// speed is the yardstick that says which library is the best on a workload.
func (s *Section) speed() yardstick {
	if s.Workload.Timed() && s.Workload.Deadline == 0 {
		return byTime
	}
	return byRate
}

// details are the other yardsticks that mean something on a workload.
func (s *Section) details() []yardstick {
	switch {
	case s.Workload.Deadline > 0:
		return []yardstick{byFailed, byWaitP99, byCalls}
	case s.Workload.Timed():
		return []yardstick{byTimeP50, byTimeP99, byRedisCPU}
	case s.Workload.Processes > 1:
		return []yardstick{byWaitP99, byShare, byRedisCPU}
	}
	return []yardstick{byWaitP99, byRedisCPU}
}
