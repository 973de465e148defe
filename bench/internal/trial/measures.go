package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/worker"
)

// Measures are the outcome of one trial of contention. In JSON, durations are nanoseconds.
// Of any neighbours they have only NeighboursFailed, the overlaps and the errors.
type Measures struct {
	Rate   float64 // acquisitions a second
	Served []int64 // acquisitions of each process
	Share  float64 // the least of Served over the most
	Inside float64 // how many held a lock at once, on average

	WaitP50, WaitP90, WaitP99, WaitMax time.Duration
	WriterWaitP99                      time.Duration // only where some calls read
	HandoverP50, HandoverP99           time.Duration // from a release to that name's next grant

	// Only where the workload is timed.
	Time, TimeP50, TimeP99 time.Duration // in lock and unlock together; the first is the mean
	LateP50                time.Duration // from when a call fell due until it began, which is part of its time

	// Only where the workload has a deadline.
	Failed, NeighboursFailed float64 // the part of the calls that missed it
	Calls                    float64 // to Redis, for each acquisition, as a locks.CallCounter counts them

	// For each acquisition, summed over the servers. If there was none, these are the totals.
	Reads     float64 // of sockets, by Redis: round trips, unless requests are pipelined
	Scripts   float64
	Commands  float64 // with those that scripts call
	Messages  float64 // only in the fan-out study
	ClientCPU time.Duration
	RedisCPU  time.Duration

	RedisLoad, ClientLoad float64 // in cores

	// While every goroutine waits; only in the fan-out study.
	Connections, Subscriptions int

	Overlaps   int64
	Errors     int64
	FirstError string `json:",omitempty"`
}

func combine(results []worker.Result, done work, window time.Duration) Measures {
	var m Measures
	var acquisitions, missed, messages, calls int64
	var cpu time.Duration
	waits, writerWaits, handovers := histogram.Counts{}, histogram.Counts{}, histogram.Counts{}
	times, lateness := histogram.Counts{}, histogram.Counts{}
	for _, r := range results {
		times.Add(r.Times)
		lateness.Add(r.Lateness)
		m.Served = append(m.Served, r.Acquisitions)
		acquisitions += r.Acquisitions
		missed += r.Missed
		messages += r.Messages
		calls += r.Calls
		cpu += r.CPU
		waits.Add(r.Waits)
		writerWaits.Add(r.WriterWaits)
		handovers.Add(r.Handovers)
		m.Inside += r.Inside.Seconds() / window.Seconds()
		m.Overlaps += r.Overlaps
		m.Errors += r.Errors
		m.FirstError = cmp.Or(m.FirstError, r.FirstError)
	}
	m.Rate = float64(acquisitions) / window.Seconds()
	m.Failed = float64(missed) / float64(max(missed+acquisitions, 1))
	m.Share = float64(slices.Min(m.Served)) / float64(max(slices.Max(m.Served), 1))
	m.WaitP50, m.WaitP99, m.WaitMax = waits.Quantile(0.5), waits.Quantile(0.99), waits.Quantile(1)
	m.WaitP90 = waits.Quantile(0.9)
	m.RedisLoad = done.cpuSeconds / window.Seconds()
	m.ClientLoad = cpu.Seconds() / window.Seconds()
	m.Time, m.TimeP50, m.TimeP99 = times.Mean(), times.Quantile(0.5), times.Quantile(0.99)
	m.LateP50 = lateness.Quantile(0.5)
	m.WriterWaitP99 = writerWaits.Quantile(0.99)
	m.HandoverP50, m.HandoverP99 = handovers.Quantile(0.5), handovers.Quantile(0.99)

	acquisitions = max(acquisitions, 1)
	m.Messages = float64(messages) / float64(acquisitions)
	m.ClientCPU = cpu / time.Duration(acquisitions)
	m.Calls = float64(calls) / float64(acquisitions)
	m.Reads = done.reads / float64(acquisitions)
	m.Scripts = done.scripts / float64(acquisitions)
	m.Commands = done.commands / float64(acquisitions)
	m.RedisCPU = time.Duration(done.cpuSeconds / float64(acquisitions) * float64(time.Second))
	return m
}

// addNeighbours counts the neighbours' overlaps too, since only the second of two holders sees one.
func (m *Measures) addNeighbours(theirs Measures) {
	m.NeighboursFailed = theirs.Failed
	m.Overlaps += theirs.Overlaps
	m.Errors += theirs.Errors
	m.FirstError = cmp.Or(m.FirstError, theirs.FirstError)
}
