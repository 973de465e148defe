package lock

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seedCount = flag.Uint64("seeds", 0, "how many seeds TestSimulation runs on each store, in place of its own numbers")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// seedsFor returns how many seeds to run on so many servers. One of Redlock's costs several of a single server's.
func seedsFor(servers int) uint64 {
	switch {
	case *seedCount > 0:
		return *seedCount
	case testing.Short():
		return 100
	case servers == 1:
		return 10_000
	}
	return 3000
}

// TestSimulation drives the real lock of several processes on a virtual clock:
// against one model server, and through the real quorum against three and five.
// sim_faults_test.go has what goes wrong, sim_steering_test.go when, and
// sim_checks_test.go what must hold all the same.
//
// It lists every seed that fails. A seed that is run alone also prints its trace.
func TestSimulation(t *testing.T) {
	// Next to nothing stays alive, so the collector would otherwise run all the time.
	usual := debug.SetGCPercent(800)
	t.Cleanup(func() { debug.SetGCPercent(usual) })

	for _, servers := range []int{1, 3, 5} {
		t.Run(fmt.Sprint("servers=", servers), func(t *testing.T) {
			t.Parallel()
			seeds := seedsFor(servers)
			var trace *strings.Builder
			if seeds == 1 {
				trace = new(strings.Builder)
			}
			total := tally{}
			var failed []uint64
			for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
				if failure := simulate(seed, servers, trace, total); failure != "" {
					failed = append(failed, seed)
					t.Errorf("seed %d fails %s", seed, failure)
				}
			}
			if trace != nil {
				t.Log("\n" + trace.String())
			}
			if len(failed) > 0 {
				t.Logf("%d of %d seeds failed: %v", len(failed), seeds, failed)
				t.Logf("Replay one with: go test ./actors/internal/lock -run '%s' -seed %d -seeds 1", t.Name(), failed[0])
			}
			t.Logf("%d seeds: %v", seeds, total)
			if seeds >= 1000 {
				checkPaths(t, servers, total, int(seeds))
			}
		})
	}
}

// checkPaths sees that the seeds still reach what they are meant to, and the races often.
func checkPaths(t *testing.T, servers int, total tally, seeds int) {
	taken := append([]string{"recalls", "resumed", "wanted", "early asks", "polled notices"}, incidentNames[:]...)
	common := []string{"check-ins", "handoffs during a check-in"}
	if servers == 1 {
		taken = append(taken, "calls not admitted")
		common = append(common, "inheritances")
	} else {
		common = append(common, "restarts under a bare majority", "restarts under a stand-in", "rolling restarts", "split tries")
	}
	for _, path := range taken {
		assert.Positive(t, total[path], "no seed had any %s", path)
	}
	for _, path := range common {
		assert.Greater(t, total[path], seeds/4, "too few %s", path)
	}
}

func TestSimulationIsDeterministic(t *testing.T) {
	for seed := range uint64(30) {
		var first, second strings.Builder
		simulate(seed, 1+int(seed%3)*2, &first, tally{})
		simulate(seed, 1+int(seed%3)*2, &second, tally{})
		require.NotEmpty(t, first.String())
		require.Equal(t, first.String(), second.String())
	}
}

// A tally counts what happened, to show that every path is taken.
type tally map[string]int

var incidentNames = [Incidents]string{"grants", "handoffs", "failed renewals", "fixed leases out", "renewed leases out", "keys removed"}

const (
	// Callers arrive and faults strike until stormEnd. All must be over by simEnd.
	stormEnd = 3 * time.Second
	simEnd   = 10 * time.Minute
)

// A sim is one seeded world. Its clock is Redis's.
type sim struct {
	*rand.Rand
	tally     tally
	now       time.Duration
	servers   []*simServer
	cfg       Config
	latency   time.Duration // one way, at most, without faults
	faultRate float64       // 0 for a calm world, where nothing may be slow
	evicts    bool          // the servers say that they may
	deaf      bool          // every subscription is refused, so no message comes at all
	stranger  string        // the other kind of client that sometimes takes the lock
	sharing   int           // one caller in so many is exclusive
	usual     Request       // what most callers ask for
	work      time.Duration // if it is set, callers hold for so long, and do nothing of their own accord
	nudges    int           // how many more times steering may act
	fragile   []int         // the minority of Redlock's servers that may come straight back empty
	limits    []int
	processes []*simProcess
	arrivals  int
	checks

	agenda  agenda
	planned int
	trace   *strings.Builder
	failure string
}

// simulate runs all that a seed stands for, and returns the first failure or "".
func simulate(seed uint64, servers int, trace *strings.Builder, total tally) (failure string) {
	defer func() {
		if v := recover(); v != nil {
			failure = fmt.Sprintf("with a panic: %v\n%s", v, debug.Stack())
		}
	}()
	s := newSim(seed, servers, trace, total)
	s.planStorm(seed)
	s.run()
	if s.failure == "" && servers > 1 {
		s = newSim(seed, servers, trace, total)
		s.race()
	}
	return s.failure
}

func newSim(seed uint64, servers int, trace *strings.Builder, total tally) *sim {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 0)), tally: total, trace: trace, now: time.Microsecond}
	for range servers {
		s.startServer()
	}
	s.cfg = Config{
		Turn:       pick(s, 0, 0, -1, 20*time.Millisecond, time.Minute, time.Minute),
		Recheck:    pick(s, 200*time.Millisecond, time.Second),
		Timeout:    pick(s, 100*time.Millisecond, time.Second),
		MaxWaiters: pick(s, 4, 100, 100),
		Lease:      pick(s, 300*time.Millisecond, 3*time.Second),
		Redlock:    servers > 1,
	}
	s.limits = []int{pick(s, 2, 3, 5), pick(s, 3, 3, 5)}
	s.fragile = s.Perm(servers)[:(servers-1)/2]
	return s
}

// planStorm plans the callers and the faults that come at random. Steering adds more.
func (s *sim) planStorm(seed uint64) {
	s.latency = pick(s, 100*time.Microsecond, 2*time.Millisecond)
	s.faultRate = pick(s, 0, 0.02, 0.1, 0.3)
	s.sharing = pick(s, 1, 1, 2, 8)
	s.evicts = s.oneIn(4)
	s.deaf = seed%8 == 7
	s.stranger = foreignProcess
	if seed%8 == 2 || seed%16 == 7 {
		s.stranger = silentProcess
	}
	s.nudges = pick(s, 0, 15, 30, 30)
	s.usual = s.randomLease()
	if s.oneIn(2) { // only such a lease can begin on an inheritance
		s.usual.MinHold, s.usual.Fixed, s.usual.Fenced = 0, false, false
	}
	s.logf(nil, "%+v, latency %v, fault rate %v, limits %v, evicts %v, deaf %v", s.cfg, s.latency, s.faultRate, s.limits, s.evicts, s.deaf)

	rush := s.upTo(stormEnd)
	for range 2 + s.IntN(3) {
		p := s.startProcess()
		for range 1 + s.IntN(3) { // callers come in bursts, so that they queue
			burst := pick(s, rush, s.upTo(stormEnd))
			for range 1 + s.IntN(5) {
				s.after(burst+s.upTo(5*s.latency), p, func() { p.startCaller(s.randomRequest(s.usual), nil) })
			}
		}
	}
	for range int(s.faultRate * 40) {
		s.after(s.upTo(stormEnd), nil, s.strike)
	}
	if restart := s.restartAtWorst; s.cfg.Redlock {
		if s.faultRate == 0 {
			restart = s.rollServer
		}
		for range 60 {
			s.after(s.upTo(stormEnd), nil, restart)
		}
	}
}

func (s *sim) run() {
	steps := 0
	for len(s.agenda) > 0 && s.failure == "" {
		next := s.agenda.pop()
		s.now = next.at
		switch p := next.process; {
		case s.now > simEnd || steps > 1e6:
			s.failf("it never comes to rest")
		case p != nil && p.dead:
		case p != nil && s.now < p.pausedUntil:
			s.after(p.pausedUntil-s.now, p, next.do)
		default:
			s.checkProgress()
			next.do()
			steps++
			s.checkHolds()
		}
	}
	s.tally["steps"] += steps
	s.checkNothingIsLeft()
}

// after plans do. If it is a process's, it waits out its pauses and dies with it.
func (s *sim) after(d time.Duration, p *simProcess, do func()) {
	s.planned++
	s.agenda.push(task{s.now + max(d, 0), s.planned, p, do})
}

func (s *sim) scripted() bool { return s.work > 0 }

func (s *sim) upTo(d time.Duration) time.Duration { return 1 + time.Duration(s.Int64N(int64(d))) }

func (s *sim) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T time.Duration | int | float64](s *sim, choices ...T) T {
	return choices[s.IntN(len(choices))]
}

func (s *sim) logf(p *simProcess, format string, args ...any) {
	if s.trace == nil {
		return
	}
	who := "redis"
	if p != nil {
		who = p.name
	}
	fmt.Fprintf(s.trace, "%11.3fms %-5s %s\n", s.now.Seconds()*1000, who, fmt.Sprintf(format, args...))
}

func (s *sim) failf(format string, args ...any) {
	if s.failure == "" {
		s.logf(nil, "FAILS")
		s.failure = fmt.Sprintf("at %v: ", s.now) + fmt.Sprintf(format, args...)
	}
}

type task struct {
	at      time.Duration
	order   int
	process *simProcess
	do      func()
}

func (t *task) before(u *task) bool { return t.at < u.at || (t.at == u.at && t.order < u.order) }

// An agenda is a binary heap of tasks. container/heap would allocate twice for each.
type agenda []task

func (a *agenda) push(t task) {
	*a = append(*a, t)
	tasks := *a
	i := len(tasks) - 1
	for i > 0 && t.before(&tasks[(i-1)/2]) {
		tasks[i] = tasks[(i-1)/2]
		i = (i - 1) / 2
	}
	tasks[i] = t
}

func (a *agenda) pop() task {
	tasks := *a
	n := len(tasks) - 1
	first, last := tasks[0], tasks[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && tasks[child+1].before(&tasks[child]) {
			child++
		}
		if last.before(&tasks[child]) {
			break
		}
		tasks[i] = tasks[child]
		i = child
	}
	tasks[i] = last
	*a = tasks[:n]
	return first
}
