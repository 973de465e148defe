package lock

import (
	"container/heap"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	seedCount = flag.Uint64("seeds", 1000, "how many seeds TestSimulation runs on each store; a tenth of it under -short")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// TestSimulation drives the real lock of several processes on a virtual clock:
// against one model server, and through the real quorum against three and five.
// sim_faults_test.go has what goes wrong, and sim_checks_test.go what must hold
// all the same.
func TestSimulation(t *testing.T) {
	seeds := *seedCount
	if testing.Short() {
		seeds = (seeds + 9) / 10
	}
	if testing.Short() {
		*seedCount = min(*seedCount, 100)
	}
	for _, servers := range []int{1, 3, 5} {
		t.Run(fmt.Sprint("servers=", servers), func(t *testing.T) {
			t.Parallel()
			total := tally{}
			for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
				if s := simulate(seed, servers, nil, total); s.failure != "" {
					var trace strings.Builder
					simulate(seed, servers, &trace, tally{})
					t.Fatalf("%s\n%s\nReplay with: go test ./actors/internal/lock -run '%s' -seed %d -seeds 1", trace.String(), s.failure, t.Name(), seed)
				}
			}
			t.Logf("%d seeds: %v", seeds, total)
			paths := append([]string{"recalls", "check-ins", "resumed", "wanted", "early asks", "polled notices"}, incidentNames[:]...)
			if servers == 1 {
				paths = append(paths, "handovers", "calls not admitted")
			} else {
				paths = append(paths, "quick restarts")
			}
			for _, path := range paths {
				require.True(t, seeds < 1000 || total[path] > 0, "no seed had any %s", path)
			}
		})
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
	limits    []int
	processes []*simProcess
	arrivals  int
	checks

	agenda  agenda
	planned int
	trace   *strings.Builder
	failure string
}

func simulate(seed uint64, servers int, trace *strings.Builder, total tally) *sim {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 0)), tally: total, trace: trace, now: time.Microsecond}
	for range servers {
		s.startServer()
	}
	s.cfg = Config{
		Turn:       pick(s, 0, 0, -1, 20*time.Millisecond, time.Minute),
		Recheck:    pick(s, 200*time.Millisecond, time.Second),
		Timeout:    pick(s, 100*time.Millisecond, time.Second),
		MaxWaiters: pick(s, 4, 100, 100),
		Lease:      pick(s, 300*time.Millisecond, 3*time.Second),
		Redlock:    servers > 1,
	}
	s.latency = pick(s, 100*time.Microsecond, 2*time.Millisecond)
	s.faultRate = pick(s, 0, 0.02, 0.1, 0.3)
	s.sharing, s.limits = pick(s, 1, 1, 2, 8), []int{pick(s, 2, 3, 5), pick(s, 3, 3, 5)}
	s.evicts = s.oneIn(4)
	s.deaf, s.stranger = seed%8 == 7, foreignProcess
	if seed%8 == 2 || seed%16 == 7 {
		s.stranger = silentProcess
	}
	s.logf(nil, "%+v, latency %v, fault rate %v, limits %v, evicts %v, deaf %v", s.cfg, s.latency, s.faultRate, s.limits, s.evicts, s.deaf)

	usual := s.randomLease()
	for range 2 + s.IntN(3) {
		p := s.startProcess()
		for range 1 + s.IntN(4) { // callers come in bursts, so that they queue
			burst := s.upTo(stormEnd)
			for range 1 + s.IntN(6) {
				s.after(burst+s.upTo(5*s.latency), p, func() { p.startCaller(s.randomRequest(usual), nil) })
			}
		}
	}
	for range int(s.faultRate * 40) {
		s.after(s.upTo(stormEnd), nil, s.strike)
	}
	if restart := s.restartAtWorst; servers > 1 {
		if s.faultRate == 0 {
			restart = s.rollServer
		}
		for range 60 {
			s.after(s.upTo(stormEnd), nil, restart)
		}
	}
	s.run()
	return s
}

func (s *sim) run() {
	steps := 0
	for len(s.agenda) > 0 && s.failure == "" {
		next := heap.Pop(&s.agenda).(task)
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
	heap.Push(&s.agenda, task{s.now + max(d, 0), s.planned, p, do})
}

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

type agenda []task

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].order < a[j].order)
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(t any)   { *a = append(*a, t.(task)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
