package sender

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/wire"
)

// errServed stands for any reply. To the sender it is an answer, and no sign of a failing server.
var errServed = &errs.Fault{Err: errors.New("served"), Lasting: true}

// A modelLink leads to a server that works through its flights in order, on a virtual clock.
type modelLink struct {
	ctx       context.Context
	running   sync.WaitGroup
	roundTrip time.Duration
	perName   time.Duration // of the server's time

	mu        sync.Mutex
	busyUntil time.Time
	flights   int           // in the air
	most      int           // that were ever in the air
	names     int           // sent so far
	slowest   time.Duration // of all flights
}

func (l *modelLink) Context() context.Context                     { return l.ctx }
func (l *modelLink) Go(f func()) bool                             { l.running.Go(f); return true }
func (l *modelLink) Route(string) string                          { return "" }
func (l *modelLink) Connect(context.Context) (link.Traits, error) { return link.Traits{}, nil }

func (l *modelLink) Send(ctx context.Context, b *link.Batch) {
	l.mu.Lock()
	work := max(time.Until(l.busyUntil), 0) + time.Duration(len(b.Keys))*l.perName
	l.busyUntil = time.Now().Add(work)
	l.flights++
	l.most = max(l.most, l.flights)
	l.names += len(b.Keys)
	l.slowest = max(l.slowest, work+l.roundTrip)
	l.mu.Unlock()

	var err error = errServed
	if !link.Sleep(ctx, work+l.roundTrip) {
		err = link.Classify(ctx.Err())
	}
	l.mu.Lock()
	l.flights--
	l.mu.Unlock()
	for name := range b.Keys {
		b.Receive([]int{name}, link.Result{Err: err})
	}
}

func (l *modelLink) read(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// onModel runs f with a sender on l, and then closes the link.
func onModel(t *testing.T, l *modelLink, timeout time.Duration, f func(t *testing.T, s *Sender)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(context.Background())
		l.ctx = ctx
		defer l.running.Wait()
		defer cancel()
		f(t, newSender(l, link.Config{Timeout: timeout}))
	})
}

// A crowd submits a request again as soon as it is answered.
type crowd struct {
	sender *Sender
	class  store.Class
	served atomic.Int64
}

func (c *crowd) join() { c.sender.Submit(renew("crowd"), c.class, c) }

func (c *crowd) Receive(store.Reply, error) {
	c.served.Add(1)
	c.join()
}

// TestEveryClassMakesProgress crowds some classes, and sends one request at a time in the others.
func TestEveryClassMakesProgress(t *testing.T) {
	seeds := 100
	if testing.Short() {
		seeds = 10
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		l := &modelLink{roundTrip: 20 * time.Microsecond << random.IntN(16), perName: time.Microsecond << random.IntN(9)}
		t.Run("seed "+strconv.Itoa(seed), func(t *testing.T) {
			onModel(t, l, time.Hour, func(t *testing.T, s *Sender) { mix(t, s, l, random) })
		})
	}
}

func mix(t *testing.T, s *Sender, l *modelLink, random *rand.Rand) {
	// A crowd arrives over one round trip, so that its flights are small and land at any moment.
	var crowds []*crowd
	var quiet []store.Class
	for class := range store.Classes {
		if random.IntN(2) == 0 {
			quiet = append(quiet, class)
			continue
		}
		c := &crowd{sender: s, class: class}
		crowds = append(crowds, c)
		each := 1 << random.IntN(10)
		for range 16 {
			for range each {
				c.join()
			}
			time.Sleep(l.roundTrip / 16)
		}
	}

	// A request waits for a flight to land, at worst, and then takes its own.
	var bound time.Duration
	for range 2 {
		for _, class := range quiet {
			began := time.Now()
			a := submit(s, renew("quiet"), class)
			select {
			case <-a.done:
			case <-time.After(4 * (l.roundTrip + maxFlights*flightSize*l.perName + flightGap)):
				require.FailNow(t, "a request starves", "its class is %d", class)
			}
			l.read(func() { bound = 2*l.slowest + flightGap })
			require.LessOrEqual(t, time.Since(began), bound, "class %d", class)
		}
	}

	l.read(func() { bound = 3*l.slowest + flightGap })
	for _, c := range crowds {
		c.served.Store(0)
	}
	time.Sleep(bound)
	for _, c := range crowds {
		require.Positive(t, c.served.Load(), "class %d", c.class)
	}
	l.read(func() { require.LessOrEqual(t, l.most, maxFlights) })
}

func statuses(n int) (queries []wire.Query) {
	for i := range n {
		queries = append(queries, wire.Status(strconv.Itoa(i), wire.Reading{}))
	}
	return queries
}

func TestQueriesThatNobodyWaitsForAreDropped(t *testing.T) {
	l := &modelLink{roundTrip: time.Second}
	onModel(t, l, time.Hour, func(t *testing.T, s *Sender) {
		ctx, cancel := context.WithTimeout(t.Context(), l.roundTrip/2)
		defer cancel()
		results := s.Ask(ctx, store.Watching, statuses(100_000)...)
		require.ErrorContains(t, results[0].Err, "no reply in time")
		require.ErrorContains(t, results[len(results)-1].Err, "overload")
		require.Zero(t, s.Backlog().Unsent)
		time.Sleep(time.Minute)
		l.read(func() { require.LessOrEqual(t, l.names, maxFlights*flightSize) })
	})
}

func TestABacklogOfQueriesIsNoOutage(t *testing.T) {
	l := &modelLink{roundTrip: 200 * time.Millisecond}
	onModel(t, l, 2*time.Second, func(t *testing.T, s *Sender) {
		for _, result := range s.Ask(t.Context(), store.Watching, statuses(100_000)...) {
			require.Same(t, errServed, result.Err)
		}
		require.EqualValues(t, 100_000, s.Backlog().Queries)
	})
}

func TestQueuedQueriesHearOfASilentServerAtOnce(t *testing.T) {
	l := &modelLink{roundTrip: time.Hour}
	onModel(t, l, 2*time.Second, func(t *testing.T, s *Sender) {
		began := time.Now()
		results := s.Ask(t.Context(), store.Watching, statuses(100_000)...)
		require.ErrorContains(t, results[len(results)-1].Err, "no reply in time")
		require.Less(t, time.Since(began), 3*time.Second)
	})
}

func TestCallersThatAskTheSameShareOneQuery(t *testing.T) {
	l := &modelLink{roundTrip: time.Millisecond}
	onModel(t, l, time.Hour, func(t *testing.T, s *Sender) {
		var queries []wire.Query
		for range 100 {
			queries = append(queries, wire.Status("job", wire.Reading{}), wire.Parties("job"), wire.Remove("job", "owner", false))
		}
		for _, result := range s.Ask(t.Context(), store.Operating, queries...) {
			assert.Same(t, errServed, result.Err)
		}
		l.read(func() { require.Equal(t, 2+100, l.names, "only one caller can have broken a lock") })
	})
}

func TestFewScansAreAheadOfARenewal(t *testing.T) {
	l := &modelLink{roundTrip: time.Second}
	onModel(t, l, time.Hour, func(t *testing.T, s *Sender) {
		for range 1000 {
			go s.Ask(t.Context(), store.Operating, wire.Scan("0", "*", 0))
			synctest.Wait()
		}
		time.Sleep(l.roundTrip * 3 / 2)
		l.read(func() { require.LessOrEqual(t, l.names, 2*maxFlights*flightSize/link.CallSize) })
	})
}
