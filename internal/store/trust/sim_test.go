package trust_test

import (
	"container/heap"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const defaultSeeds = 400

var (
	seedCount = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSimulation runs on each deployment; a tenth of it under -short")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// A model is a kind of deployment.
type model struct {
	name  string
	build func(*sim) deployment
	paths []string // what a run of the default size must reach, besides every fault
}

var models = []model{
	{"sentinel", newGroup, sentinelPaths},
	{"cluster", newCluster, clusterPaths},
}

// A deployment is the servers of one world.
type deployment interface {
	// newLink returns a new process's way to them.
	newLink(*process) link
	// primary returns the server that has the right to a name.
	primary(name int) *server
	// serve says whether a server would run a name's script.
	serve(at *server, name int, asking bool) redirection
	// faults returns what can go wrong.
	faults() []fault
	// repair is the operator, who puts right what the deployment cannot.
	repair()
}

// TestSimulation drives the real choices of several processes on a virtual clock, against
// a model of a Sentinel group and one of a Cluster. The files named faults have what goes
// wrong, and those named checks what must hold all the same.
func TestSimulation(t *testing.T) {
	seeds := *seedCount
	if testing.Short() {
		seeds = (seeds + 9) / 10
	}
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			total := newTally()
			for _, path := range m.paths {
				total.expect(path)
			}
			for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
				if failure := simulate(seed, m, nil, total); failure != "" {
					var trace strings.Builder
					simulate(seed, m, &trace, newTally())
					t.Fatalf("%s\n%s\nReplay with: go test ./internal/store/trust -run '%s' -seed %d -seeds 1", &trace, failure, t.Name(), seed)
				}
			}
			t.Logf("%d seeds:\n%v", seeds, total)
			if seeds < defaultSeeds {
				return
			}
			for path, reached := range total.seeds {
				assert.Positive(t, reached, "no seed had: %s", path)
			}
		})
	}
}

func TestSimulationIsDeterministic(t *testing.T) {
	for seed := range uint64(8) {
		for _, m := range models {
			var first, second strings.Builder
			simulate(seed, m, &first, newTally())
			simulate(seed, m, &second, newTally())
			require.NotEmpty(t, first.String())
			require.Equal(t, first.String(), second.String())
		}
	}
}

// A tally shows that every path is taken, and how much is excused.
type tally struct {
	seeds   map[string]int           // in how many each thing happened
	longest map[string]time.Duration // of those that last
}

func newTally() tally { return tally{map[string]int{}, map[string]time.Duration{}} }

// expect lists a path even if no seed takes it.
func (t tally) expect(path string) {
	if _, listed := t.seeds[path]; !listed {
		t.seeds[path] = 0
	}
}

func (t tally) String() string {
	var table strings.Builder
	for _, path := range slices.Sorted(maps.Keys(t.seeds)) {
		fmt.Fprintf(&table, "%7d  %s", t.seeds[path], path)
		if longest := t.longest[path]; longest > 0 {
			fmt.Fprintf(&table, " (for up to %v)", longest.Round(time.Millisecond))
		}
		table.WriteByte('\n')
	}
	return table.String()
}

// An instant is the time since a world began.
type instant = time.Duration

const (
	// Faults strike until stormEnd. By simEnd all processes must agree.
	stormEnd instant = 50 * time.Second
	simEnd   instant = stormEnd + 15*time.Second

	// never is so long ago that no window reaches back to it.
	never instant = -time.Hour
)

// A sim is one seeded world.
type sim struct {
	*rand.Rand
	network
	now        instant
	deployment deployment
	servers    []*server // of every deployment, dead ones included
	processes  []*process
	url        []string

	gentle    bool          // the faults come one at a time, and are those that must cost no hold
	lease     time.Duration // of every lock
	downAfter time.Duration // the silence after which a primary is replaced
	lag       time.Duration // of replication
	noInfo    bool          // the processes may not ask for INFO

	agenda  agenda
	planned int // how many tasks there have been, to order those of one instant

	total    tally
	seen     map[string]bool // the paths that this seed has taken
	overlaps [names]overlap
	trace    *strings.Builder // nil unless a failure is replayed
	failure  string
}

// simulate runs a seed, and returns what went wrong, or "".
func simulate(seed uint64, m model, trace *strings.Builder, total tally) string {
	s := &sim{Rand: rand.New(rand.NewPCG(seed, 0)), total: total, trace: trace, seen: map[string]bool{}}
	s.hosts = map[string]*host{}
	s.gentle = s.oneIn(4)
	s.lease = pick(s, 6*time.Second, 10*time.Second, 30*time.Second)
	s.downAfter = pick(s, 2*time.Second, 5*time.Second, 5*time.Second, 10*time.Second, 30*time.Second)
	s.noInfo = s.oneIn(5)
	s.lag = time.Millisecond
	if !s.gentle {
		s.lag = pick(s, time.Millisecond, 30*time.Millisecond, 400*time.Millisecond)
	}
	s.logf("world", "gentle %v, lease %v, down after %v, lag %v, no INFO %v", s.gentle, s.lease, s.downAfter, s.lag, s.noInfo)
	s.deployment = m.build(s)
	s.logf("world", "the URL has %v", s.url)

	for range 2 {
		s.after(s.upTo(time.Second), s.startProcess)
		s.after(s.upTo(stormEnd), s.startProcess)
	}
	s.planFaults()
	s.run()
	return s.failure
}

func (s *sim) run() {
	for s.failure == "" && s.agenda[0].at < simEnd {
		next := heap.Pop(&s.agenda).(*task)
		s.now = next.at
		next.do()
		s.checkHolders()
	}
	s.checkAgreement()
}

// clock returns now, as a process reads it.
func (s *sim) clock() time.Time { return timeOf(s.now) }

func timeOf(at instant) time.Time { return time.Unix(1e9, 0).Add(at) }

func (s *sim) after(d time.Duration, do func()) {
	s.planned++
	heap.Push(&s.agenda, &task{s.now + d, s.planned, do})
}

// every repeats do for as long as the world lasts, out of step with everything else.
func (s *sim) every(period time.Duration, do func()) {
	var again func()
	again = func() {
		do()
		s.after(period, again)
	}
	s.after(s.upTo(period), again)
}

func (s *sim) upTo(d time.Duration) time.Duration { return 1 + time.Duration(s.Int64N(int64(d))) }

func (s *sim) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *sim, choices ...T) T { return choices[s.IntN(len(choices))] }

// those returns the elements that pass a test.
func those[T any](all []T, passes func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !passes(each) })
}

// note tallies a path, once a seed.
func (s *sim) note(path string) {
	if !s.seen[path] {
		s.seen[path] = true
		s.total.seeds[path]++
		s.logf("", "(%s)", path)
	}
}

// noteLasting tallies a path, and for how long it has gone on.
func (s *sim) noteLasting(path string, lasted time.Duration) {
	s.note(path)
	s.total.longest[path] = max(s.total.longest[path], lasted)
}

func (s *sim) logf(who, format string, args ...any) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%8.3fs %-6s %s\n", s.now.Seconds(), who, fmt.Sprintf(format, args...))
	}
}

func (s *sim) failf(format string, args ...any) {
	if s.failure == "" {
		s.logf("", "FAILS")
		s.failure = fmt.Sprintf("at %v: ", s.now.Round(time.Millisecond)) + fmt.Sprintf(format, args...)
	}
}

type task struct {
	at    instant
	order int
	do    func()
}

// An agenda is a heap of tasks, the earliest first.
type agenda []*task

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].order < a[j].order)
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(t any)   { *a = append(*a, t.(*task)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
