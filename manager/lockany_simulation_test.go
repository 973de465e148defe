package manager_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

var poolSeeds = flag.Int("pool-seeds", 8, "how many seeds TestSimulationOfAPool runs, without -short")

// TestSimulationOfAPool has three processes call, unlock, cancel and lose their links at
// random, and checks LockAny's promises after every step. A seed fixes the steps, but not
// the order of goroutines or the names that LockAny picks.
func TestSimulationOfAPool(t *testing.T) {
	seeds := *poolSeeds
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, func(t *testing.T, w *world) { newPoolStory(t, w, uint64(seed)).run() })
		})
	}
}

const (
	poolSteps = 40

	// poolSettles is how long a pool may take to serve all whom it can, for each caller.
	poolSettles = 10 * roundTrip

	// poolHeals is how long an outage has effects after its end: a dial, and a turnstile's lease.
	poolHeals = 4 * time.Second
)

// A poolStory is one run of the simulation.
type poolStory struct {
	t         *testing.T
	w         *world
	dice      *rand.Rand
	names     []string
	processes []*poolProcess
	waiting   []*poolCaller // in order of arrival
	holding   []*poolCaller
	healed    time.Time // from when no outage has any effect
	began     time.Time
	told      []string // what has happened

	mu     sync.Mutex
	latest map[string]*manager.Hold // of each name
}

type poolProcess struct {
	*manager.Manager
	number            int
	cutAt, restoredAt time.Time // of its latest outage
}

type poolCaller struct {
	process   *poolProcess
	arrived   time.Time
	limit     time.Duration // on how long the call may take
	tries     bool
	cancel    context.CancelFunc
	cancelled time.Time
	outcome   chan poolOutcome
	hold      *manager.Hold
	granted   time.Time
	passedBy  map[*poolProcess]bool // that have been served since it became its process's first
}

type poolOutcome struct {
	attempt
	at time.Time
}

func newPoolStory(t *testing.T, w *world, seed uint64) *poolStory {
	s := &poolStory{t: t, w: w, dice: rand.New(rand.NewPCG(seed, 0)), latest: map[string]*manager.Hold{}}
	s.names = poolOf(1 + s.dice.IntN(4))
	for i := range 3 {
		s.processes = append(s.processes, &poolProcess{Manager: w.open(manager.Config{}), number: i})
	}
	status(t, s.processes[0].Manager, "loads the script")
	s.began = time.Now()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("with %d names:\n%s", len(s.names), strings.Join(s.told, "\n"))
		}
	})
	return s
}

func (s *poolStory) tell(format string, args ...any) {
	s.told = append(s.told, fmt.Sprint(time.Since(s.began), " ", fmt.Sprintf(format, args...)))
}

func (s *poolStory) run() {
	for range poolSteps {
		switch roll := s.dice.IntN(20); {
		case roll < 1:
			s.outage()
		case roll < 6:
			s.flurry()
		case roll < 9:
			s.tryAlone()
		case roll < 14:
			s.freeOneName()
		default:
			s.call(s.anyProcess(), s.anyWait())
			s.settle()
		}
	}
	for len(s.waiting)+len(s.holding) > 0 { // with no newcomers, everyone is served
		s.unlock()
		s.settle()
	}
	time.Sleep(2 * time.Second) // for places to lapse
	require.Empty(s.t, s.w.Keys())
	for _, p := range s.processes {
		require.Zero(s.t, p.Stats().Waiters)
	}
}

func (s *poolStory) anyProcess() *poolProcess { return s.processes[s.dice.IntN(len(s.processes))] }

func (s *poolStory) anyWait() time.Duration {
	return []time.Duration{0, 3 * roundTrip, 1700 * time.Millisecond, never, never, never}[s.dice.IntN(6)]
}

func (s *poolStory) call(p *poolProcess, wait time.Duration) *poolCaller {
	s.tell("process %d calls, to wait %v", p.number, wait)
	ctx, cancel := context.WithCancel(s.t.Context())
	c := &poolCaller{process: p, arrived: time.Now(), limit: wait, tries: wait == 0, cancel: cancel, outcome: make(chan poolOutcome, 1)}
	if c.tries {
		c.limit = 2 * time.Second
	}
	go func() {
		h, err := p.LockAny(ctx, s.names, manager.WithWait(wait), manager.WithDetached())
		if err == nil {
			s.witness(h)
		}
		c.outcome <- poolOutcome{attempt{h, err}, time.Now()}
	}()
	synctest.Wait()
	s.waiting = append(s.waiting, c)
	return c
}

// witness is told of each hold at the moment of its grant.
func (s *poolStory) witness(h *manager.Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.latest[h.Name()]; earlier != nil {
		assert.Error(s.t, earlier.Err(), "%s has two holders", h.Name())
	}
	s.latest[h.Name()] = h
}

// unlock does not wait for Redis, which may be cut off.
func (s *poolStory) unlock() {
	if len(s.holding) == 0 {
		return
	}
	i := s.dice.IntN(len(s.holding))
	c := s.holding[i]
	s.holding = slices.Delete(s.holding, i, i+1)
	s.tell("process %d unlocks %s", c.process.number, c.hold.Name())
	go func() { _ = c.hold.Unlock() }() // the end of the story checks that nothing is left
}

func (s *poolStory) cancel() {
	if len(s.waiting) == 0 {
		return
	}
	c := s.waiting[s.dice.IntN(len(s.waiting))]
	if c.cancelled.IsZero() {
		s.tell("process %d cancels its call of %v", c.process.number, c.arrived.Sub(s.began))
		c.cancelled = time.Now()
		c.cancel()
	}
}

// stir does a few things, each while the requests of the others are in flight.
func (s *poolStory) stir(gap time.Duration) {
	for range 2 + s.dice.IntN(5) {
		switch s.dice.IntN(5) {
		case 0:
			s.cancel()
		case 1, 2:
			s.unlock()
		default:
			s.call(s.anyProcess(), s.anyWait())
		}
		time.Sleep(time.Duration(s.dice.Int64N(int64(gap))))
		s.collect()
	}
}

func (s *poolStory) flurry() {
	s.stir(2 * roundTrip)
	s.settle()
	s.forgetTurns()
}

func (s *poolStory) outage() {
	s.stir(2 * roundTrip)
	length := time.Duration(200+s.dice.IntN(4000)) * time.Millisecond
	for _, p := range s.processes[s.dice.IntN(len(s.processes)):] {
		s.tell("process %d is cut off for %v", p.number, length)
		s.w.cutOff(p.Manager, length)
		p.cutAt = time.Now()
		p.restoredAt = p.cutAt.Add(length)
	}
	s.healed = time.Now().Add(length + poolHeals)
	s.stir(length / 4)
	time.Sleep(time.Until(s.healed))
	s.settle()
	s.forgetTurns()
}

// forgetTurns follows a step in which several names may have come together, when order does not count.
func (s *poolStory) forgetTurns() {
	for _, c := range s.waiting {
		c.passedBy = nil
	}
}

func (s *poolStory) tryAlone() {
	free := len(s.holding) < len(s.names)
	c := s.call(s.anyProcess(), 0)
	s.settle()
	require.Equal(s.t, free, c.hold != nil, "a try gets a name if one is free")
}

// freeOneName checks the order in which waiters are served, and that no newcomer passes them.
func (s *poolStory) freeOneName() {
	before := slices.Clone(s.waiting)
	steady := len(before) > 0 && !slices.ContainsFunc(before, func(c *poolCaller) bool { return c.limit != never })
	s.unlock()
	if !steady {
		s.settle()
		s.forgetTurns()
		return
	}
	time.Sleep(time.Duration(s.dice.Int64N(int64(5 * roundTrip))))
	newcomer := s.call(s.anyProcess(), 0)
	s.settle()
	require.Nil(s.t, newcomer.hold, "a newcomer passes no waiter")

	served := before[slices.IndexFunc(before, func(c *poolCaller) bool { return c.hold != nil })]
	seen := map[*poolProcess]bool{}
	for _, c := range before {
		first := !seen[c.process]
		seen[c.process] = true
		if c == served {
			require.True(s.t, first, "a process serves its callers in order of arrival")
		} else if first {
			require.False(s.t, c.passedBy[served.process], "processes take turns")
			if c.passedBy == nil {
				c.passedBy = map[*poolProcess]bool{}
			}
			c.passedBy[served.process] = true
		}
	}
}

// settle lets the pool come to rest.
func (s *poolStory) settle() {
	for range len(s.waiting) + 1 {
		time.Sleep(poolSettles)
		s.collect()
		if len(s.waiting) == 0 || len(s.holding) == len(s.names) {
			break
		}
	}
	time.Sleep(poolSettles)
	s.collect()
	if len(s.waiting) > 0 {
		require.Len(s.t, s.holding, len(s.names), "nobody waits while a name is free")
	}
	for _, name := range s.names {
		held := slices.ContainsFunc(s.holding, func(c *poolCaller) bool { return c.hold.Name() == name })
		require.Equal(s.t, held, s.w.Exists(name), "%s is in Redis just if a caller has it", name)
	}
}

// collect judges the calls that have returned, and those that should have.
func (s *poolStory) collect() {
	synctest.Wait()
	s.waiting = slices.DeleteFunc(s.waiting, func(c *poolCaller) bool {
		select {
		case outcome := <-c.outcome:
			s.requireInTime(c, outcome.at)
			s.judge(c, outcome)
			return true
		default:
			s.requireInTime(c, time.Now())
			return false
		}
	})
	s.holding = slices.DeleteFunc(s.holding, s.hasLost)
}

// hasLost allows one loss. A key that was handed over lasts about a second, until its holder has renewed it.
func (s *poolStory) hasLost(c *poolCaller) bool {
	if c.hold.Err() == nil {
		return false
	}
	s.tell("process %d has lost %s", c.process.number, c.hold.Name())
	p := c.process
	require.True(s.t, c.granted.Before(p.restoredAt) && p.cutAt.Sub(c.granted) < time.Second, "an outage that is shorter than the lease costs no hold")
	go func() { _ = c.hold.Unlock() }() // it can only say so
	return true
}

func (s *poolStory) requireInTime(c *poolCaller, at time.Time) {
	const toGiveBack = 50 * time.Millisecond
	require.LessOrEqual(s.t, at.Sub(c.arrived), c.limit+toGiveBack, "a call keeps to its wait")
	if !c.cancelled.IsZero() {
		require.LessOrEqual(s.t, at.Sub(c.cancelled), toGiveBack, "a call ends with its context")
	}
}

func (s *poolStory) judge(c *poolCaller, o poolOutcome) {
	p := c.process
	s.tell("process %d's call of %v ended at %v: %q, %v", p.number, c.arrived.Sub(s.began), o.at.Sub(s.began), o.hold.Name(), o.err)
	switch {
	case o.err == nil:
		require.Contains(s.t, s.names, o.hold.Name())
		c.hold = o.hold
		c.granted = o.at
		s.holding = append(s.holding, c)
	case errors.Is(o.err, context.Canceled):
		require.NotZero(s.t, c.cancelled)
	case isTaken(o.err):
		require.True(s.t, c.tries || o.at.Sub(c.arrived) >= c.limit, "a waiter does not give up early")
		silent := o.at.Before(p.restoredAt) && (o.at.Sub(p.cutAt) > time.Second || (c.tries && c.arrived.After(p.cutAt)))
		require.False(s.t, silent, "a silent Redis does not pass for a full pool")
	default:
		requireOnly(s.t, o.err, manager.ErrUnavailable)
		require.NotEqual(s.t, never, c.limit, "a waiter sits out an outage")
		outage := o.at.After(p.cutAt) && o.at.Before(p.restoredAt.Add(poolHeals))
		require.True(s.t, outage || c.limit < poolSettles, "Redis is unavailable only in an outage")
	}
}
