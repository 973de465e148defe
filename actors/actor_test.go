package actors

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/store"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const lease30 = 30 * time.Second

var (
	granted    = store.Reply{Outcome: store.Done, Found: true}
	refusal    = store.Reply{Outcome: store.Refused, Wait: lease30}
	errTimeout = &errs.Fault{Err: errors.New("timeout")}
)

func newClaim() *Claim {
	c := new(Claim)
	c.Lease = lease30
	return c
}

// sent is a request that has left the process.
type sent struct{}

func (sent) Recall() bool  { return false }
func (sent) Holdup() error { return nil }

// A stubStore grants everything, but for two names. "taken" is refused, and a
// subscription to it panics. "stuck" is granted once and then never answered.
type stubStore struct{ store.Store }

func (stubStore) Submit(req *store.Request, _ store.Class, to store.Receiver) store.Pending {
	switch {
	case req.Key == "taken":
		time.AfterFunc(time.Millisecond, func() { to.Receive(refusal, nil) })
	case req.Key != "stuck" || req.Op != store.Renew:
		go to.Receive(granted, nil)
	default:
		time.AfterFunc(time.Hour, func() { to.Receive(store.Reply{}, errTimeout) })
	}
	return sent{}
}

func (stubStore) Subscribe(string, store.Channel, store.Waiter) func() { panic("boom") }
func (stubStore) Serve(store.Holders)                                  {}
func (stubStore) SubscribeToNotices()                                  {}
func (stubStore) Close()                                               {}

func newRegistry(logger *slog.Logger) *Registry {
	return NewRegistry(stubStore{}, Config{Lease: lease30, Recheck: time.Second, Timeout: time.Hour, MaxWaiters: 100}, logger, noKey)
}

func claim(t *testing.T, r *Registry, key string) *Claim {
	t.Helper()
	c := newClaim()
	require.NoError(t, r.Claim(key, c))
	return c
}

func TestAPanicFailsOneNameAndIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := newRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		other := claim(t, r, "other")
		require.NoError(t, <-other.Answer())

		for range 2 { // the name works again afterwards, up to the next panic
			for _, c := range []*Claim{claim(t, r, "taken"), claim(t, r, "taken")} {
				require.EqualError(t, <-c.Answer(), "internal error: boom")
			}
		}
		time.Sleep(2 * lease30)
		require.NoError(t, other.Err())
		require.NoError(t, release(other))
		require.NoError(t, r.Close(t.Context()))
		require.Contains(t, log.String(), "level=ERROR")
		require.Contains(t, log.String(), "stubStore.Subscribe", "the stack")
	})
}

func TestAHolderIsToldThoughRedisAndTheMailboxAreStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		began, c := time.Now(), claim(t, r, "stuck")
		require.NoError(t, <-c.Answer())
		ctx, cancel := context.WithCancelCause(t.Context())
		c.Bind(&cancel)
		synctest.Wait()
		box := &c.actor.proto.mailbox
		box.state.Store(running) // so that nobody runs the actor

		<-ctx.Done()
		require.Equal(t, errs.ErrLost, context.Cause(ctx))
		require.Equal(t, lease30-302*time.Millisecond, time.Since(began))

		box.drain(box.take())
		require.ErrorIs(t, release(c), errs.ErrLost)
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestCloseNamesAForgottenLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := newRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		require.NoError(t, <-claim(t, r, "forgotten").Answer())
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.EqualError(t, r.Close(ctx), `left ["forgotten"] to expire: context deadline exceeded`)
		require.NoError(t, r.Close(t.Context()))
		require.Equal(t, 1, strings.Count(log.String(), "forgotten"))
	})
}

func TestStatsAreUpToDateBeforeAnAnswerIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		first, second := claim(t, r, "job"), claim(t, r, "job")
		require.NoError(t, <-first.Answer())
		synctest.Wait()
		require.Equal(t, 1, r.Waiters("job"))

		time.Sleep(time.Second)
		second.answers = make(chan error) // with no room, so that the actor stops at its answer
		go first.Release()
		synctest.Wait()
		assert.Zero(t, r.Waiters("job"))
		assert.Equal(t, []Holding{{Key: "job", Since: time.Now(), Holds: 1}}, r.Stats().Oldest)

		require.NoError(t, <-second.Answer())
		go second.Release()
		require.NoError(t, <-second.Answer())
		require.NoError(t, r.Close(t.Context()))
	})
}

// A spyStore is a stubStore that runs a function at each Submit.
type spyStore struct {
	stubStore
	onSubmit func()
}

func (s *spyStore) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	s.onSubmit()
	return s.stubStore.Submit(req, class, to)
}

func TestStatsAreUpToDateBeforeACallIsMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		var waiters []int
		r.store = &spyStore{onSubmit: func() { waiters = append(waiters, r.Waiters("job")) }}
		c := claim(t, r, "job")
		require.NoError(t, <-c.Answer())
		require.NoError(t, release(c))
		require.NoError(t, r.Close(t.Context()))
		require.Equal(t, []int{1, 0}, waiters, "at the acquire and at the release")
	})
}

func TestNoClaimIsLostToARetiringActor(t *testing.T) {
	r := newRegistry(slog.New(slog.DiscardHandler))
	var crowd sync.WaitGroup
	for i := range 8 {
		crowd.Go(func() {
			for range 3000 {
				c := newClaim()
				if assert.NoError(t, r.Claim(strconv.Itoa(i/2), c)) && assert.NoError(t, <-c.Answer()) {
					assert.NoError(t, release(c))
				}
			}
		})
	}
	crowd.Wait()
	require.NoError(t, r.Close(t.Context()))
	require.Zero(t, r.Stats().Actors)
}

// invoker runs a function for each message.
type invoker func()

func (f invoker) InvokeUserMessage(any)    { f() }
func (f invoker) InvokeSystemMessage(any)  {}
func (f invoker) EscalateFailure(any, any) {}

func TestASenderIsNotKeptByOthersMessages(t *testing.T) {
	var box mailbox
	senderLeft, done := make(chan struct{}), make(chan struct{})
	handled := 0
	box.RegisterHandlers(invoker(func() {
		if handled++; handled > 1+inlineBudget {
			<-senderLeft // a deadlock, if this is still the sender
		}
		if handled == 100 {
			close(done)
			return
		}
		box.PostUserMessage(lock.Ticked{})
	}), nil)
	box.PostUserMessage(lock.Ticked{})
	close(senderLeft)
	<-done
	require.Zero(t, box.UserMessageCount())
}

func TestAMassLossIsAFewLinesAndACount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := newRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		for i := range 1000 {
			require.NoError(t, <-claim(t, r, strconv.Itoa(i)).Answer())
			r.Removed(strconv.Itoa(i), math.MaxInt64)
		}
		require.NoError(t, r.Close(t.Context()))
		require.Equal(t, lossesShown+1, strings.Count(log.String(), "\n"))
		require.Contains(t, log.String(), "count=997")
	})
}

// A slowStore grants everything, and keeps whoever submits a renewal until it is let go.
type slowStore struct {
	stubStore
	kept  *atomic.Int64
	letGo chan struct{}
}

func (s slowStore) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	if req.Op == store.Renew {
		s.kept.Add(1)
		<-s.letGo
	}
	return s.stubStore.Submit(req, class, to)
}

func TestRenewalsThatFallDueTogetherTakeOneGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := slowStore{kept: new(atomic.Int64), letGo: make(chan struct{})}
		r := NewRegistry(slow, Config{Lease: lease30, Recheck: time.Second, Timeout: time.Hour, MaxWaiters: 1}, slog.New(slog.DiscardHandler), noKey)
		claims := make([]*Claim, 1000)
		for i := range claims {
			claims[i] = claim(t, r, strconv.Itoa(i))
			require.NoError(t, <-claims[i].Answer())
			time.Sleep(time.Millisecond)
		}
		time.Sleep(lease30 / 2)
		assert.EqualValues(t, 1, slow.kept.Load())

		close(slow.letGo)
		time.Sleep(2 * lease30)
		for _, c := range claims {
			require.NoError(t, c.Err())
			require.NoError(t, release(c))
		}
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestHolderIsTheOldestLocalHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		c := newClaim()
		c.Note, c.Site = "ours", lock.Site{42}
		require.NoError(t, r.Claim("job", c))
		require.NoError(t, <-c.Answer())
		holding, held := r.Holder("job")
		require.True(t, held)
		require.Equal(t, Holding{Key: "job", Note: "ours", Since: time.Now(), Site: lock.Site{42}, Holds: 1}, holding)
		require.NoError(t, release(c))
		_, held = r.Holder("job")
		require.False(t, held)
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestHeldKeysComeOldestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		var keys []string
		var claims []*Claim
		for i := 100; i > 0; i-- {
			key := strconv.Itoa(i)
			c := claim(t, r, key)
			require.NoError(t, <-c.Answer())
			keys = append(keys, key)
			claims = append(claims, c)
			time.Sleep(time.Millisecond)
		}
		require.Equal(t, keys, r.held())
		for _, c := range claims {
			require.NoError(t, release(c))
		}
		require.Empty(t, r.held())
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestACancelThatPanicsStrandsNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		c, told := claim(t, r, "job"), 0
		require.NoError(t, <-c.Answer())
		for range 3 {
			cancel := context.CancelCauseFunc(func(error) { told++; panic("a pooled context") })
			c.Bind(&cancel)
		}
		require.NoError(t, release(c))
		require.Equal(t, 3, told)
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestCallsThatAFreezeTimedOutAreNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := newRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		failAfter := func(d time.Duration) {
			a := &lockActor{registry: r}
			a.unread.Store(retired)
			c := &receiver{Shell: a, Made: r.now()}
			time.Sleep(d)
			c.Receive(store.Reply{}, errTimeout)
			c.Receive(store.Reply{}, errTimeout) // another of its flight
		}
		failAfter(time.Minute)
		time.Sleep(time.Hour)
		failAfter(time.Minute)
		require.Empty(t, log.String())
		failAfter(2 * time.Second)
		require.Equal(t, 1, strings.Count(log.String(), "a call to Redis failed"))
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestARenewalThatComesJustTooLateBringsNoHoldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		c := claim(t, r, "job")
		require.NoError(t, <-c.Answer())
		_, ending := c.left(lock.Never) // the caller's clock is past the deadline, and the actor's is not
		require.Equal(t, errs.Lost, ending)

		time.Sleep(2 * lease30)
		require.ErrorIs(t, c.Err(), errs.ErrLost)
		require.Zero(t, r.Stats().Actors, "it was renewed no further")
		require.ErrorIs(t, release(c), errs.ErrLost)
		require.NoError(t, r.Close(t.Context()))
	})
}

// release waits for the outcome.
func release(c *Claim) error {
	if answer := c.Release(); answer != nil {
		return <-answer
	}
	return nil
}

func noKey(string) bool { return false }
