package manager_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/manager"
)

var watchSeeds = flag.Int("watch-seeds", 8, "how many seeds TestWatchKeepsItsPromises runs")

// What Watch promises, as times in a world whose managers have the default settings.
const (
	// A hint, a read to track the key again, one that is under way, and the read that sees it.
	// A holder with no note may add four graces.
	showsIfTracked = 4*roundTrip + 4*(50*time.Millisecond+4*roundTrip)
	showsIfPolled  = time.Second + showsIfTracked
	// Recheck and Timeout.
	outageShows = 3 * time.Second
	// A call may have yet to time out, and a dial to wait out its pause.
	outageEnds = 5 * time.Second
	// Connections that track are dialled last.
	trackingResumes = 15 * time.Second
)

func TestWatchKeepsItsPromises(t *testing.T) {
	seeds := *watchSeeds
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, func(t *testing.T, w *world) {
				s := newWatchStory(t, w, seed)
				for range 60 {
					s.step()
					s.pass(time.Duration(s.pick(10, 30, 100, 300, 700, 1800)) * time.Millisecond)
				}
				s.server.setDown(false)
				s.endOutage()
				s.pass(outageEnds + showsIfPolled)
			})
		})
	}
}

// A lockState is the part of a Status whose changes Watch yields.
type lockState struct {
	owner, note      string
	sharers, permits int
}

// An era is a lock's state from some time on.
type era struct {
	lockState
	since time.Time
}

// A member is a process that watches and locks.
type member struct {
	*manager.Manager
	closed bool
	// Its last outage. The end may be to come.
	cutAt, healedAt time.Time
}

// A follower is one call of Watch.
type follower struct {
	process *member
	name    string
	sights  <-chan sight
	cancel  context.CancelFunc
	began   time.Time
	ended   bool   // by its context
	last    *sight // nil until it has yielded
	era     int    // in its name's history: none that it yields may be earlier
}

// A watchStory takes random steps, and compares what watchers yield with what Redis has.
type watchStory struct {
	*testing.T
	random    *rand.Rand
	server    *tracker
	names     []string
	processes []*member
	followers []*follower
	claims    []context.CancelFunc // each ends a wait or a hold
	crashedAt time.Time            // when a process last did
	history   map[string][]era     // by name; the server's mutex guards it
}

func newWatchStory(t *testing.T, w *world, seed int) *watchStory {
	s := &watchStory{T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), server: w.track(), history: map[string][]era{}}
	s.names = []string{"leader", "vendor", "job"}
	s.server.off.Store(seed%4 == 3)
	s.server.locked(func() { s.server.observe = s.observe })
	for range 3 {
		s.processes = append(s.processes, &member{Manager: w.open(manager.Config{})})
	}
	return s
}

func (s *watchStory) pick(choices ...int) int { return choices[s.random.IntN(len(choices))] }

// tell logs a step, so that a failure shows what led to it.
func (s *watchStory) tell(words ...any) {
	s.Helper()
	s.Log(append([]any{time.Now().Format("04:05.000")}, words...)...)
}

func (s *watchStory) step() {
	at := s.random.IntN(len(s.processes))
	p, name := s.processes[at], s.names[s.random.IntN(len(s.names))]
	switch roll := s.random.IntN(100); {
	case s.server.down.Load() && roll < 25:
		s.tell("the server is back")
		s.server.setDown(false)
		s.endOutage()
	case roll < 25:
		s.tell(at, "watches", name)
		s.watch(p, name)
	case roll < 33 && len(s.followers) > 0:
		f := s.followers[s.random.IntN(len(s.followers))]
		s.tell("a watch ends of", f.name)
		f.ended = true
		f.cancel()
	case roll < 68:
		s.tell(at, "locks", name)
		s.lock(p, name)
	case roll < 94 && len(s.claims) > 0:
		s.tell("the oldest claim ends")
		s.claims[0]()
		s.claims = s.claims[1:]
	case roll < 94 || slices.ContainsFunc(s.processes, (*member).away):
	case roll < 96:
		s.tell(at, "crashes, and starts again")
		_ = p.Close(cancelled()) // which fails if it leaves locks to expire
		p.closed = true
		s.crashedAt = time.Now()
		s.processes[at] = &member{Manager: s.server.open(manager.Config{})}
	case roll < 98:
		d := time.Duration(s.pick(500, 2500, 5000)) * time.Millisecond
		s.tell(at, "is cut off for", d)
		s.server.cutOff(p.Manager, d)
		p.cutAt, p.healedAt = time.Now(), time.Now().Add(d)
	default:
		s.tell("the server goes down")
		s.server.setDown(true)
		for _, p := range s.processes {
			p.cutAt, p.healedAt = time.Now(), time.Now().Add(never)
		}
	}
}

func (p *member) away() bool { return time.Now().Before(p.healedAt) }

// shaken is true until a process has got over its last outage.
func (p *member) shaken() bool { return time.Since(p.healedAt) < outageEnds }

// endOutage follows the server's return.
func (s *watchStory) endOutage() {
	for _, p := range s.processes {
		if time.Until(p.healedAt) > never/2 {
			p.healedAt = time.Now()
		}
	}
}

func (s *watchStory) watch(p *member, name string) {
	ctx, cancel := context.WithCancel(s.Context())
	f := &follower{process: p, name: name, cancel: cancel, began: time.Now()}
	s.server.locked(func() {
		s.observe()
		f.era = len(s.history[name]) - 1
	})
	f.sights = watch(ctx, p.Manager, name)
	s.followers = append(s.followers, f)
	synctest.Wait()
}

// lock starts a claim. Each leader has a note, a vendor has permits, and a job is anything else.
func (s *watchStory) lock(p *member, name string) {
	opts := []manager.Option{manager.WithRenewedLease(6 * time.Second)}
	if name != "leader" && s.pick(0, 1) == 0 {
		opts = []manager.Option{manager.WithFixedLease(time.Duration(s.pick(1, 2, 5)) * time.Second)}
	}
	switch {
	case name == "leader":
		opts = append(opts, manager.WithNote(fmt.Sprint("leader ", s.random.Int32())))
	case name == "vendor":
		opts = append(opts, manager.WithLimit(8), manager.WithWeight(s.pick(1, 2)))
	case s.pick(0, 1) == 0:
		opts = append(opts, manager.WithShared())
	}
	ctx, cancel := context.WithCancel(s.Context())
	s.claims = append(s.claims, cancel)
	go func() {
		if h, err := p.Lock(ctx, name, opts...); err == nil {
			<-ctx.Done()
			_ = h.Unlock() // it may well have been lost
		}
	}()
}

// observe adds to the history what Redis has now. It needs the server's mutex.
func (s *watchStory) observe() {
	for _, name := range s.names {
		state, eras := s.stateOf(name), s.history[name]
		if eras == nil || eras[len(eras)-1].lockState != state {
			s.history[name] = append(eras, era{state, time.Now()})
		}
	}
}

// stateOf reads a lock's hash, as docs/how-it-works.md describes it.
func (s *watchStory) stateOf(name string) (state lockState) {
	fields, _ := s.server.HKeys(name) // an error means that it is free
	slices.SortFunc(fields, func(a, b string) int { return cmp.Or(cmp.Compare(serials(a)[0], serials(b)[0]), cmp.Compare(a, b)) })
	for _, field := range fields {
		if field == "mode" {
			continue
		}
		if share := serials(field); len(share) == 4 {
			if share[3] <= time.Now().UnixMicro() {
				continue
			}
			state.sharers++
			state.permits += int(share[2])
		}
		if state.owner == "" {
			state.owner = store.OwnerIn(field)
			_, state.note, _ = strings.Cut(s.server.HGet(name, field), "note:")
		}
	}
	return state
}

// serials returns the numbers that follow the process in a field.
func serials(field string) (numbers []int64) {
	for part := range strings.SplitSeq(field[strings.LastIndex(field, ":")+1:], "/") {
		n, _ := strconv.ParseInt(part, 10, 64)
		numbers = append(numbers, n)
	}
	return numbers
}

// pass lets time go by, and checks every watcher all the while.
func (s *watchStory) pass(d time.Duration) {
	for until := time.Now().Add(d); time.Now().Before(until); {
		time.Sleep(roundTrip / 2)
		synctest.Wait()
		s.server.locked(func() {
			s.observe()
			s.followers = slices.DeleteFunc(s.followers, func(f *follower) bool { return !s.check(f) })
		})
	}
}

// check reports whether f goes on.
func (s *watchStory) check(f *follower) bool {
	for len(f.sights) > 0 {
		s.checkSight(f, <-f.sights)
	}
	stopped := f.ended || f.process.closed
	select {
	case <-f.sights:
		require.True(s, stopped, "a watch of %s has ended by itself", f.name)
		return false
	default:
		require.False(s, stopped, "a watch of %s has not ended", f.name)
	}
	s.checkLatest(f)
	return true
}

func stateIn(seen sight) lockState {
	return lockState{seen.Owner, seen.Note, seen.Sharers, seen.Permits}
}

func (s *watchStory) checkSight(f *follower, seen sight) {
	last := f.last
	f.last = &seen
	if seen.err != nil {
		requireOnly(s, seen.err, manager.ErrUnavailable)
		require.True(s, f.process.shaken(), "a false outage: %v", seen.err)
		require.True(s, last == nil || last.err == nil, "an outage is yielded once")
		return
	}
	state := stateIn(seen)
	require.Equal(s, state.owner != "", seen.Locked)
	require.False(s, last != nil && last.err == nil && stateIn(*last) == state, "%+v is no change", state)
	later := slices.IndexFunc(s.history[f.name][f.era:], func(e era) bool { return e.lockState == state })
	require.NotEqual(s, -1, later, "%s was not %+v since the watch began or last yielded", f.name, state)
	f.era += later

	// An heir that has crashed or is cut off writes no note.
	healthy := time.Since(s.crashedAt) > outageEnds && !slices.ContainsFunc(s.processes, (*member).shaken)
	if f.name == "leader" && seen.Locked && healthy {
		require.NotEmpty(s, seen.Note, "a leader is seen without its note")
	}
}

// checkLatest requires that f has yielded what has been so for long enough.
func (s *watchStory) checkLatest(f *follower) {
	p := f.process
	if p.away() {
		if min(time.Since(p.cutAt), time.Since(f.began)) > outageShows {
			require.True(s, f.last != nil && f.last.err != nil, "a watch of %s has not yielded an outage by %v", f.name, time.Now())
		}
		return
	}
	shows := showsIfTracked
	if s.server.off.Load() || time.Since(p.healedAt) < trackingResumes {
		shows = showsIfPolled
	}
	now := s.history[f.name][len(s.history[f.name])-1]
	if p.shaken() || time.Since(f.began) < showsIfTracked || time.Since(now.since) < shows {
		return
	}
	require.NotNil(s, f.last, "a watch of %s has yielded nothing", f.name)
	require.NoError(s, f.last.err)
	require.Equal(s, now.lockState, stateIn(*f.last), "a watch of %s has missed the change of %v", f.name, now.since)
}
