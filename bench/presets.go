package main

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/workload"
)

// A preset is a workload with a name.
type preset struct {
	name              string
	workload          workload.Spec
	ours              []string // which of our variants run; by default those that suit the workload
	rivals            []string // the peers that are usually the best
	java              []string // the Redisson locks that -page runs
	alone             bool     // no peer runs
	against, baseline string   // see report.Section
	partOf            string   // a preset that has all of this one's rows
	offPage           bool     // -page leaves it out
}

const (
	fanOut = "fanout"
	custom = "custom"

	// These stand for several presets.
	all    = "all"
	speeds = "speeds" // those that give a ratio to the best Go peer
	others = "others" // all the rest

	// maxJVMs keeps -redisson out of presets where warming up would take many minutes.
	maxJVMs = 8

	// nearby is the delay each way within one zone of a cloud.
	nearby = 250 * time.Microsecond
)

var (
	hot     = workload.Spec{Processes: 1, Goroutines: 1000, Names: 1}
	procs4  = workload.Spec{Processes: 4, Goroutines: 1, Names: 1, Hold: 200 * time.Microsecond}
	spread  = workload.Spec{Processes: 4, Goroutines: 64, Names: 64, Pick: workload.Own, Hold: 20 * time.Microsecond}
	solo    = workload.Spec{Processes: 1, Goroutines: 1, Names: 1}
	fresh   = workload.Spec{Processes: 1, Goroutines: 256}
	service = workload.Spec{Processes: 4, Goroutines: 64, Names: 10_000, Pick: workload.Zipf, Hold: time.Millisecond, Asleep: true}
	paced   = workload.Spec{Processes: 1, Goroutines: 256, Arrivals: 2000, Delay: nearby}
	burst   = workload.Spec{Processes: 1, Keep: 1000, Lease: 3 * time.Second, Burst: 20_000}

	presets = []preset{
		{name: "light", rivals: list("redislock"), workload: workload.Spec{Processes: 1, Goroutines: 16, Pause: 8 * time.Millisecond, Delay: nearby}},
		{name: "paced", rivals: list("redislock"), workload: paced},
		{name: "paced-service", rivals: list("redislock-1ms"), workload: workload.Spec{
			Processes: 4, Goroutines: 64, Names: 10_000, Pick: workload.Zipf, Hold: time.Millisecond, Asleep: true, Arrivals: 2000, Delay: nearby,
		}},
		{name: "paced-spread", rivals: list("rueidislock", "redislock-1ms-piped"), workload: workload.Spec{
			Processes: 4, Goroutines: 64, Names: 64, Pick: workload.Own, Hold: 20 * time.Microsecond, Arrivals: 6000, Delay: nearby,
		}},
		{name: "paced-cluster", rivals: list("redislock"), workload: on(workload.Cluster, paced)},
		{name: "paced-redlock", rivals: list("redsync"), workload: on(workload.Redlock, paced)},

		{
			name: "hot", workload: hot, rivals: list("redislock+mutex"), java: list("redisson"),
			ours: list(locks.Actorlock, locks.Fixed, locks.Mixed, locks.Fenced, locks.NoTurn),
		},
		{name: "hot-fixed", workload: hot, ours: list(locks.Fixed), partOf: "hot"},
		{name: "hot-mixed", workload: hot, ours: list(locks.Fixed, locks.Mixed), partOf: "hot"},
		{name: "hot-fenced", workload: hot, ours: list(locks.Fenced), partOf: "hot"},
		{name: "fleet", rivals: list("redislock+mutex"), workload: workload.Spec{
			Processes: 8, Goroutines: 128, Names: 1, Hold: 50 * time.Microsecond, MinWindow: 2 * time.Second,
		}},
		{name: "procs-4", rivals: list("redislock-1ms"), java: list("redisson", "redisson-fair"), workload: procs4},
		{name: "procs-4-pause", rivals: list("redislock-1ms"), workload: takingTurns(procs4, time.Millisecond, nearby)},
		{name: "procs-4-slow", rivals: list("redsync-1ms"), workload: slow(procs4)},
		{name: "procs-32", rivals: list("redislock", "redsync-1ms"), baseline: "procs-4", workload: workload.Spec{
			Processes: 32, Goroutines: 1, Names: 1, Hold: 200 * time.Microsecond,
		}},
		{name: "solo", rivals: list("redislock", "rueidislock"), against: "rueidislock", java: list("redisson"), workload: solo},
		{name: "solo-slow", rivals: list("redislock"), workload: slow(solo), offPage: true},
		{name: "few", rivals: list("redislock"), workload: workload.Spec{Processes: 1, Goroutines: 4, Delay: nearby}},
		{name: "fresh", rivals: list("redislock-piped", "rueidislock"), workload: fresh},
		{name: "service", rivals: list("redislock-piped+mutex", "rueidislock+mutex"), workload: service},
		{name: "spread", rivals: list("redislock-piped"), workload: spread},
		{name: "spread-pause", rivals: list("redislock-piped"), workload: takingTurns(spread, 2*time.Millisecond, nearby)},
		{name: "replicas", workload: workload.Spec{
			Processes: 1, Goroutines: 2000, Names: 2000, Pick: workload.Own, Replicas: 1, Delay: 10 * time.Millisecond,
		}},
		{name: "lockall", rivals: list("redislock"), workload: slow(workload.Spec{Processes: 1, Goroutines: 1, Group: 1000})},

		{name: "pool-stall", alone: true, ours: list(locks.Actorlock), workload: workload.Spec{
			Processes: 4, Goroutines: 512, Names: 100, Pool: true, Hold: 50 * time.Millisecond, Asleep: true,
			Arrivals: 500, Delay: 2 * nearby, Stall: 300 * time.Millisecond, MinWindow: 2 * time.Second,
		}},
		{name: "pool-crowd", alone: true, ours: list(locks.Actorlock), workload: workload.Spec{
			Processes: 1, Keep: 100, Lease: 5 * time.Second, Names: 1024, Pool: true, Crowd: 2000,
		}},

		{name: "hot-cluster", rivals: list("redislock+mutex"), workload: on(workload.Cluster, hot), offPage: true},
		{name: "fresh-cluster", rivals: list("redislock-piped", "rueidislock"), workload: on(workload.Cluster, fresh)},
		{name: "service-cluster", rivals: list("redislock-piped+mutex", "rueidislock+mutex"), workload: on(workload.Cluster, service)},
		{name: "hot-redlock", rivals: list("redsync+mutex"), workload: on(workload.Redlock, hot)},
		{name: "procs-4-redlock", rivals: list("redsync-1ms"), against: "redsync-1ms", workload: on(workload.Redlock, procs4)},
		{name: "procs-4-redlock-pause", rivals: list("redsync-1ms"), workload: on(workload.Redlock, takingTurns(procs4, time.Millisecond, nearby))},
		{name: "solo-redlock", rivals: list("redsync"), workload: on(workload.Redlock, solo), offPage: true},
		{name: "fresh-redlock", rivals: list("redsync-1ms-piped"), workload: on(workload.Redlock, fresh), offPage: true},
		{name: "service-redlock", rivals: list("redsync-1ms-piped+mutex"), workload: on(workload.Redlock, service)},

		unannounced("beside-redsync-3", workload.BesideRedsync, 3),
		unannounced("beside-redsync-16", workload.BesideRedsync, 16),
		unannounced("beside-redsync-32", workload.BesideRedsync, 32),
		unannounced("no-channels-3", workload.NoChannels, 3),
		unannounced("no-channels-16", workload.NoChannels, 16),
		unannounced("no-channels-32", workload.NoChannels, 32),

		{name: "readers", ours: list(locks.Shared), java: list("redisson-rw"), workload: workload.Spec{
			Processes: 1, Goroutines: 1000, Names: 1, ReadPercent: 100,
		}},
		{name: "read-mostly", ours: list(locks.Shared, locks.Actorlock), java: list("redisson-rw"), workload: workload.Spec{
			Processes: 4, Goroutines: 64, Names: 1, ReadPercent: 95, Hold: time.Millisecond, Asleep: true, MinWindow: 2 * time.Second,
		}},
		{name: "limit", ours: list(locks.Limited), java: list("redisson-permits"), workload: workload.Spec{
			Processes: 3, Goroutines: 30, Names: 1, Limit: 10, Hold: 20 * time.Millisecond, Asleep: true, MinWindow: 3 * time.Second,
		}},
		oneMoreReader("sharers-10", 10, 0),
		oneMoreReader("sharers-1000", 1000, 0),
		oneMoreReader("holders-100", 0, 100),
		oneMoreReader("holders-100k", 0, 100_000),

		idle("idle-held", locks.Actorlock, workload.Spec{Standing: 10_000}),
		idle("idle-held-lru", locks.Actorlock, workload.Spec{Standing: 10_000, Evicting: true}),
		idle("idle-readers", locks.Shared, workload.Spec{Names: 1, ReadPercent: 100, Sharers: 300}),
		idle("idle-readers-lru", locks.Shared, workload.Spec{Names: 1, ReadPercent: 100, Sharers: 300, Evicting: true}),
		idle("idle-watched", locks.Actorlock, workload.Spec{Watched: 10_000, MinWindow: 30 * time.Second}),
		// To take the locks lasts until the first are due for renewal, so those come evenly.
		{name: "beside-held", alone: true, ours: list(locks.Actorlock), workload: workload.Spec{
			Processes: 1, Goroutines: 16, Standing: 50_000, Delay: 25 * time.Millisecond, MinWindow: 3 * time.Second,
		}},

		{name: "held", rivals: list("rueidislock"), workload: workload.Spec{Processes: 1, Keep: 100_000, Lease: 15 * time.Second}},
		{name: "held-500k", alone: true, offPage: true, workload: workload.Spec{Processes: 1, Keep: 500_000, Lease: 30 * time.Second}},
		{name: "burst-cluster", alone: true, offPage: true, workload: on(workload.Cluster, burst)},
		{name: "burst-redlock", alone: true, offPage: true, workload: on(workload.Redlock, burst)},
	}
)

func list(libraries ...string) []string { return libraries }

// slow puts a workload on a link with a round trip of 2 ms.
func slow(w workload.Spec) workload.Spec {
	w.Delay = time.Millisecond
	return w
}

func on(servers workload.Deployment, w workload.Spec) workload.Spec {
	w.On = servers
	return w
}

func oneMoreReader(name string, sharers, holders int) preset {
	return preset{name: name, ours: list(locks.Shared), alone: true, workload: workload.Spec{
		Processes: 1, Goroutines: 1, Names: 1, ReadPercent: 100, Sharers: sharers, Holders: holders,
	}}
}

// idle measures for at least the time between two renewals.
func idle(name, library string, w workload.Spec) preset {
	w.Processes = 1
	w.MinWindow = max(w.MinWindow, 10*time.Second)
	return preset{name: name, ours: list(library), alone: true, workload: w}
}

// takingTurns has a goroutine pause after each release, as one that has other work does.
func takingTurns(w workload.Spec, pause, delay time.Duration) workload.Spec {
	w.Pause = pause
	w.ByRate = true
	w.Delay = delay
	return w
}

// unannounced is a load that messages would carry easily, where none can come. A process has
// more goroutines than it gets calls within one deadline, so no call waits for a goroutine.
func unannounced(name string, why workload.Silence, processes int) preset {
	return preset{name: name, ours: list(locks.Actorlock), rivals: list("redsync-1ms"), workload: workload.Spec{
		Processes: processes, Goroutines: 128, Names: 1, Hold: time.Millisecond, Asleep: true,
		Arrivals: 300, Deadline: time.Second, Silence: why, MinWindow: 3 * time.Second,
	}}
}

// suits reports whether a library would show anything of its own on the preset's workload.
func (p preset) suits(l locks.Library, o *options) bool {
	w := p.workload
	variant := l.Name != locks.Actorlock && l.Mode == locks.Exclusive
	switch {
	case l.Kind == locks.Ours && variant && (o.page || o.tune) && p.partOf == "":
		return false
	case l.Kind == locks.Ours && p.ours != nil:
		return slices.Contains(p.ours, l.Name)
	case l.Kind == locks.Ours:
		return l.Name == locks.Actorlock || l.Name == locks.NoTurn && rivalsInProcess(w) && modeFor(w) == locks.Exclusive
	case p.alone, l.Kind == locks.Model, l.Kind == locks.Control, l.Lacks(w) != "", l.Mode != modeFor(w):
		return false
	case l.Kind == locks.JavaPeer:
		return o.redisson && w.Processes <= maxJVMs && (!o.page || slices.Contains(p.java, l.Name))
	case (o.tune || w.Deadline > 0) && p.rivals != nil:
		return slices.Contains(p.rivals, l.Name)
	case l.ForRedlock && w.On != workload.Redlock, l.LocalMutex && !rivalsInProcess(w), l.Pipelined && (w.Goroutines == 1 || w.Names == 1):
		return false
	case l.QuickRetry:
		return w.Names > 0 && w.Processes*w.Goroutines > 1
	}
	return true
}

// rivalsInProcess reports whether two goroutines of a process can want the same name.
func rivalsInProcess(w workload.Spec) bool {
	return w.Names > 0 && w.Goroutines > 1 && (w.Pick != workload.Own || w.Goroutines > w.Names)
}

// modeFor returns the kind of lock that a workload calls for.
func modeFor(w workload.Spec) locks.Mode {
	switch {
	case w.Limit > 0:
		return locks.Semaphore
	case w.ReadPercent > 0:
		return locks.ReadWrite
	}
	return locks.Exclusive
}
