package report

import (
	"math"
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/trial"
)

// A measure picks one figure from a trial, which is absent if it was not measured. Durations are in seconds.
type measure func(trial.Measures) float64

// absent stands for a figure that was not measured. Whatever is computed from it is absent too.
var absent = math.NaN()

func isAbsent(x float64) bool { return math.IsNaN(x) }

func number[N int | float64](n *N) float64 {
	if n == nil {
		return absent
	}
	return float64(*n)
}

func seconds(d time.Duration) float64 {
	if d == 0 {
		return absent
	}
	return d.Seconds()
}

func rate(m trial.Measures) float64             { return m.Rate }
func share(m trial.Measures) float64            { return number(m.Share) }
func stayed(m trial.Measures) float64           { return number(m.Stayed) }
func inside(m trial.Measures) float64           { return m.Inside }
func meanTime(m trial.Measures) float64         { return seconds(m.Time) }
func timeP50(m trial.Measures) float64          { return seconds(m.TimeP50) }
func timeP99(m trial.Measures) float64          { return seconds(m.TimeP99) }
func lateP50(m trial.Measures) float64          { return seconds(m.LateP50) }
func waitP50(m trial.Measures) float64          { return seconds(m.WaitP50) }
func waitP90(m trial.Measures) float64          { return seconds(m.WaitP90) }
func waitP99(m trial.Measures) float64          { return seconds(m.WaitP99) }
func waitMax(m trial.Measures) float64          { return seconds(m.WaitMax) }
func writerWaitP99(m trial.Measures) float64    { return seconds(m.WriterWaitP99) }
func handoverP50(m trial.Measures) float64      { return seconds(m.HandoverP50) }
func handoverP99(m trial.Measures) float64      { return seconds(m.HandoverP99) }
func failed(m trial.Measures) float64           { return number(m.Failed) }
func neighboursFailed(m trial.Measures) float64 { return number(m.NeighboursFailed) }
func calls(m trial.Measures) float64            { return number(m.Calls) }
func reads(m trial.Measures) float64            { return number(m.Reads) }
func scripts(m trial.Measures) float64          { return number(m.Scripts) }
func commands(m trial.Measures) float64         { return number(m.Commands) }
func messages(m trial.Measures) float64         { return number(m.Messages) }
func clientCPU(m trial.Measures) float64        { return seconds(m.ClientCPU) }
func redisCPU(m trial.Measures) float64         { return seconds(m.RedisCPU) }
func redisLoad(m trial.Measures) float64        { return number(m.RedisLoad) }
func clientLoad(m trial.Measures) float64       { return m.ClientLoad }
func connections(m trial.Measures) float64      { return number(m.Connections) }
func subscriptions(m trial.Measures) float64    { return number(m.Subscriptions) }
func overlaps(m trial.Measures) float64         { return float64(m.Overlaps) }
func failures(m trial.Measures) float64         { return float64(m.Errors) }

// handoverMessages charges all the messages to the grants that changed process, so a lock gains nothing by staying.
func handoverMessages(m trial.Measures) float64 {
	if stayed(m) == 1 {
		return absent
	}
	return messages(m) / (1 - stayed(m))
}

// sorted returns the figures that were measured, or one that is absent if none was.
func (r *Row) sorted(of measure) []float64 {
	var values []float64
	for _, m := range r.Trials {
		if x := of(m); !isAbsent(x) {
			values = append(values, x)
		}
	}
	if len(values) == 0 {
		return []float64{absent}
	}
	slices.Sort(values)
	return values
}

func (r *Row) median(of measure) float64 {
	v := r.sorted(of)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

// cell is empty if the figure was not measured.
func (r *Row) cell(of measure, format func(float64) string) string {
	if isAbsent(r.median(of)) {
		return ""
	}
	return format(r.median(of))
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
	byStayed   = yardstick{"Stayed", stayed, wholePercent, true}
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
		return []yardstick{byFailed, byWaitP99, byCalls, byRedisCPU}
	case s.Workload.Timed():
		return []yardstick{byTimeP50, byTimeP99, byRedisCPU}
	case s.Workload.Processes > 1:
		return []yardstick{byWaitP99, byShare, byRedisCPU}
	}
	return []yardstick{byWaitP99, byRedisCPU}
}
