package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/histogram"
	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// Measures are the outcome of one trial of contention. In JSON, durations are nanoseconds.
//
// A figure that was not measured is absent from the JSON. Such a duration is 0 here, and such a number nil.
// Of any neighbours there are only NeighboursFailed, the overlaps, the errors and the servers' figures.
type Measures struct {
	Rate   float64  // acquisitions a second
	Served []int64  // acquisitions of each process
	Share  *float64 `json:",omitzero"` // the least of Served over the most, if there are several
	Inside float64  // how many held a lock at once, on average

	WaitP50, WaitP90, WaitP99, WaitMax time.Duration `json:",omitzero"`
	WriterWaitP99                      time.Duration `json:",omitzero"` // only where some calls read

	// Only where the workload hands over.
	HandoverP50, HandoverP99 time.Duration `json:",omitzero"` // from a release to the grant of a waiter in another process
	Stayed                   *float64      `json:",omitzero"` // the part of the grants that went to the process that had just released

	// Only where the workload is timed.
	Time, TimeP50, TimeP99 time.Duration `json:",omitzero"` // in lock and unlock together; the first is the mean
	LateP50                time.Duration `json:",omitzero"` // from when a call fell due until it began, which is part of its time

	// Only where the workload has a deadline.
	Failed, NeighboursFailed *float64 `json:",omitzero"` // the part of the calls that missed it
	Calls                    *float64 `json:",omitzero"` // to Redis, for each acquisition, as a locks.CallCounter counts them

	// For each acquisition, if there was any.
	Messages  *float64      `json:",omitzero"` // that the processes received
	ClientCPU time.Duration `json:",omitzero"`

	// The same, summed over the servers, if those give figures.
	Reads    *float64      `json:",omitzero"` // of sockets, by Redis: round trips, unless requests are pipelined
	Scripts  *float64      `json:",omitzero"` // calls, however many names each has
	Commands *float64      `json:",omitzero"` // with those that scripts call
	RedisCPU time.Duration `json:",omitzero"`

	RedisLoad  *float64 `json:",omitzero"` // in cores
	ClientLoad float64  // in cores

	// Just before the window, or in the fan-out study while every goroutine waits.
	// A key that Redis tracks for a client counts as a subscription.
	Connections, Subscriptions *int `json:",omitzero"`

	Overlaps   int64
	Errors     int64
	FirstError string `json:",omitempty"`
}

// combine returns the figures that come from the workers.
func combine(w workload.Spec, results []worker.Result, window time.Duration) Measures {
	var m Measures
	var acquisitions, missed, stayed, messages, calls int64
	var cpu time.Duration
	waits, writerWaits, handovers := histogram.Counts{}, histogram.Counts{}, histogram.Counts{}
	times, lateness := histogram.Counts{}, histogram.Counts{}
	for _, r := range results {
		times.Add(r.Times)
		lateness.Add(r.Lateness)
		m.Served = append(m.Served, r.Acquisitions)
		acquisitions += r.Acquisitions
		missed += r.Missed
		stayed += r.Stayed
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
	m.WaitP50, m.WaitP99, m.WaitMax = waits.Quantile(0.5), waits.Quantile(0.99), waits.Quantile(1)
	m.WaitP90 = waits.Quantile(0.9)
	m.ClientLoad = cpu.Seconds() / window.Seconds()
	m.Time, m.TimeP50, m.TimeP99 = times.Mean(), times.Quantile(0.5), times.Quantile(0.99)
	m.LateP50 = lateness.Quantile(0.5)
	m.WriterWaitP99 = writerWaits.Quantile(0.99)
	m.HandoverP50, m.HandoverP99 = handovers.Quantile(0.5), handovers.Quantile(0.99)
	m.Messages = quotient(messages, acquisitions)

	if acquisitions > 0 {
		m.ClientCPU = cpu / time.Duration(acquisitions)
	}
	if len(results) > 1 {
		m.Share = quotient(slices.Min(m.Served), slices.Max(m.Served))
	}
	if w.HandsOver() {
		m.Stayed = quotient(stayed, acquisitions)
	}
	if w.Deadline > 0 {
		m.Failed = quotient(missed, missed+acquisitions)
		m.Calls = quotient(calls, acquisitions)
	}
	return m
}

// quotient returns nil if there is nothing to divide by.
func quotient[N int64 | float64](amount N, by int64) *float64 {
	if by == 0 {
		return nil
	}
	return new(float64(amount) / float64(by))
}

// addWork divides what the servers did among the acquisitions of all the workers. A server
// does not say for whom it worked, so those of any neighbours count.
func (m *Measures) addWork(done work, all []worker.Result) {
	var acquisitions int64
	for _, r := range all {
		acquisitions += r.Acquisitions
	}
	m.RedisLoad = new(done.cpuSeconds / done.seconds)
	m.Reads = quotient(done.reads, acquisitions)
	m.Scripts = quotient(done.scripts, acquisitions)
	m.Commands = quotient(done.commands, acquisitions)
	if acquisitions > 0 {
		m.RedisCPU = time.Duration(done.cpuSeconds / float64(acquisitions) * float64(time.Second))
	}
}

// addAudience takes the workers' connections and subscriptions from two readings, the first from before they connected.
func (m *Measures) addAudience(idle, busy audience) {
	m.Connections = new(busy.connections - idle.connections)
	m.Subscriptions = new(busy.subscriptions - idle.subscriptions)
}

// addNeighbours counts the neighbours' overlaps too, since only the second of two holders sees one.
func (m *Measures) addNeighbours(theirs Measures) {
	m.NeighboursFailed = theirs.Failed
	m.Overlaps += theirs.Overlaps
	m.Errors += theirs.Errors
	m.FirstError = cmp.Or(m.FirstError, theirs.FirstError)
}
