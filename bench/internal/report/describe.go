package report

import (
	"fmt"
	"strings"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// Describe puts a workload into words.
func Describe(w workload.Spec) string {
	parts := describeContention(w)
	if w.Keep > 0 {
		parts = []string{fmt.Sprintf("%s held and renewed for longer than a lease of %v", plural(w.Keep, "lock", "locks"), w.Lease)}
	}
	if w.Standing > 0 {
		parts = append(parts, plural(w.Standing, "lock", "locks")+" held throughout")
	}
	if w.Watched > 0 {
		parts = append(parts, plural(w.Watched, "free name", "free names")+" watched")
	}
	if w.Evicting {
		parts = append(parts, "on a volatile-lru server with room to spare")
	}
	if w.Burst > 0 {
		parts = append(parts, plural(w.Burst, "more name", "more names")+" asked for at once")
	}
	if w.Crowd > 0 {
		parts = append(parts, fmt.Sprintf("%s at a full pool of %s", plural(w.Crowd, "caller", "callers"), count(float64(w.Names))))
	}
	if w.Stall > 0 {
		parts = append(parts, fmt.Sprintf("from %v after a stall of %v", workload.Recovery, w.Stall))
	}
	if w.Delay > 0 {
		parts = append(parts, duration(w.Delay.Seconds())+" of delay each way")
	}
	switch w.On {
	case workload.Cluster:
		parts = append(parts, fmt.Sprintf("on a Cluster of %d", workload.Servers))
	case workload.Redlock:
		parts = append(parts, fmt.Sprintf("on Redlock with %d servers", workload.Servers))
	}
	return strings.Join(parts, ", ")
}

// describeFixed puts into words what a section of the fan-out study has in common with the others on its axis.
func describeFixed(s *Section) string {
	w := s.Workload
	var parts []string
	if s.Axis != ByProcesses {
		parts = append(parts, plural(w.Processes, "process", "processes"))
	}
	if s.Axis != ByGoroutines {
		parts = append(parts, plural(w.Goroutines, "goroutine", "goroutines")+" in each process")
	}
	if s.Axis != ByNames {
		parts = append(parts, plural(w.Names+w.Parked, "waited name", "waited names"))
	}
	delay := "no added delay"
	if w.Delay > 0 {
		delay = duration(w.Delay.Seconds()) + " of delay each way"
	}
	return strings.Join(append(parts, describeHold(w), duration(w.Pause.Seconds())+" pauses", delay), ", ")
}

func describeContention(w workload.Spec) []string {
	parts := []string{
		plural(w.Processes, "process", "processes") + " of " + plural(w.Goroutines, "goroutine", "goroutines"),
		describeNames(w), describeHold(w),
	}
	if w.Idle() {
		parts = []string{"an idle process"}
	}
	if w.Pause > 0 {
		parts = append(parts, duration(w.Pause.Seconds())+" pauses")
	}
	if w.Arrivals > 0 {
		parts = append(parts, plural(w.Arrivals, "arrival", "arrivals")+" a second")
	}
	if w.Deadline > 0 {
		parts = append(parts, "a deadline of "+duration(w.Deadline.Seconds()))
	}
	switch w.Silence {
	case workload.BesideRedsync:
		parts = append(parts, fmt.Sprintf("%d of the processes on %s", w.Neighbours(), locks.Neighbour))
	case workload.NoChannels:
		parts = append(parts, "no right to channels")
	}
	if w.Sharers > 0 {
		parts = append(parts, "beside "+plural(w.Sharers, "sharing process", "sharing processes"))
	}
	if w.Holders > 0 {
		parts = append(parts, "beside "+plural(w.Holders, "local holder", "local holders"))
	}
	if w.ReadPercent > 0 {
		parts = append(parts, fmt.Sprintf("%d%% reads", w.ReadPercent))
	}
	if w.Limit > 0 {
		parts = append(parts, "a limit of "+count(float64(w.Limit)))
	}
	if w.Replicas > 0 {
		parts = append(parts, plural(w.Replicas, "replica", "replicas"))
	}
	return parts
}

func describeNames(w workload.Spec) string {
	names := plural(w.Names, "name", "names")
	switch {
	case w.Group > 0:
		return plural(w.Group, "new name", "new names") + " in each call"
	case w.Names == 0:
		return "a new name each time"
	case w.Pool:
		return "any of a pool of " + names
	case w.Pick == workload.Zipf:
		return names + " drawn by Zipf"
	case w.Pick == workload.Own:
		return "each keeping to one of " + names
	}
	return names
}

func describeHold(w workload.Spec) string {
	switch {
	case w.Hold == 0:
		return "empty hold"
	case w.Asleep:
		return duration(w.Hold.Seconds()) + " asleep inside"
	}
	return duration(w.Hold.Seconds()) + " busy hold"
}
