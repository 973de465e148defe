package actors

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/clock"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// margin30 is by how much a hold ends before a lease of 30 s does.
const margin30 = 302 * time.Millisecond

// A laptop is a machine that can be suspended, with a registry on it, and is also that
// registry's store. The bubble's time stands for Go's clock, and stops during a suspend.
type laptop struct {
	stubStore
	t        *testing.T
	registry *Registry
	booted   time.Time
	slept    atomic.Int64 // a Duration
	flights  sync.WaitGroup

	mu       sync.Mutex
	queueing time.Duration // how long a request waits to be written
	latency  time.Duration // how long its reply then takes
	expiry   time.Duration // of the one key, on uptime; 0 before its first grant
	renewals int
}

func onLaptop(t *testing.T, test func(t *testing.T, l *laptop)) {
	synctest.Test(t, func(t *testing.T) {
		l := &laptop{t: t, booted: time.Now()}
		cfg := Config{Turn: time.Second, Lease: lease30, Recheck: time.Second, Timeout: time.Hour, MaxWaiters: 100}
		l.registry = NewRegistry(l, cfg, slog.New(slog.DiscardHandler), noKey)
		l.registry.setClock(clock.Following(l.uptime))
		defer l.shutDown()
		test(t, l)
	})
}

func (l *laptop) uptime() time.Duration { return time.Since(l.booted) + time.Duration(l.slept.Load()) }

// suspend takes a millisecond of running time, in which the machine goes down and comes up.
func (l *laptop) suspend(d time.Duration) {
	synctest.Wait()
	l.slept.Add(int64(d))
	time.Sleep(time.Millisecond)
}

// shutDown abandons whatever is still held.
func (l *laptop) shutDown() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = l.registry.Close(ended)
	require.NoError(l.t, l.registry.Close(context.Background()))
	l.flights.Wait()
}

func (l *laptop) slowDown(queueing, latency time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueing = queueing
	l.latency = latency
}

func (l *laptop) renewed() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewals
}

func (l *laptop) Submit(req *store.Request, _ store.Class, to store.Receiver) store.Pending {
	l.mu.Lock()
	queueing, latency := l.queueing, l.latency
	l.mu.Unlock()
	l.flights.Go(func() {
		time.Sleep(queueing)
		reply := l.answer(req)
		reply.Sent = time.Now()
		time.Sleep(latency)
		to.Receive(reply, nil)
	})
	return sent{}
}

// answer is that of a Redis in which someone else takes the key as soon as it expires.
func (l *laptop) answer(req *store.Request) store.Reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	expired := l.expiry != 0 && l.uptime() >= l.expiry
	switch {
	case expired && req.Op == store.Acquire && !req.Keep.Any():
		return refusal
	case expired:
		return store.Reply{Outcome: store.Lost}
	case req.Op == store.Renew:
		l.renewals++
	}
	l.expiry = l.uptime() + max(req.Keep.TTL, req.Want.TTL)
	return granted
}

func (*laptop) Subscribe(string, store.Channel, store.Waiter) func() { return func() {} }

// hold returns a hold with a lease of 30 s, and its context.
func (l *laptop) hold(fixed bool) (*Claim, context.Context) {
	c := newClaim()
	c.Fixed = fixed
	require.NoError(l.t, l.registry.Claim("job", c))
	require.NoError(l.t, <-c.Answer())
	ctx, cancel := context.WithCancelCause(context.Background())
	c.Bind(&cancel)
	return c, ctx
}

func TestAfterALongSuspendErrSaysLostAtOnce(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		c, _ := l.hold(false)
		l.suspend(time.Hour)
		require.ErrorIs(t, c.Err(), errs.ErrLost)
	})
}

func TestAfterALongSuspendAContextEndsUntouched(t *testing.T) {
	for name, suspend := range map[string]time.Duration{
		"past the expiry":                     time.Hour,
		"between the deadline and the expiry": lease30 - time.Second - margin30,
	} {
		t.Run(name, func(t *testing.T) {
			onLaptop(t, func(t *testing.T, l *laptop) {
				_, ctx := l.hold(true)
				time.Sleep(time.Second)
				l.suspend(suspend)
				time.Sleep(clock.Nap)
				require.Equal(t, errs.ErrLost, context.Cause(ctx))
			})
		})
	}
}

func TestAfterALongSuspendNoWaiterGetsTheOldKey(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		holder, _ := l.hold(false)
		waiter := claim(t, l.registry, "job")
		l.suspend(time.Hour) // within the turn, in which a handoff needs no call
		holder.Release()
		time.Sleep(5 * time.Second)
		require.ErrorIs(t, waiter.Withdraw(), errs.ErrNotAcquired)
	})
}

func TestAfterAShortSuspendAHoldIsRenewed(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		c, ctx := l.hold(false)
		time.Sleep(time.Second)
		l.suspend(28 * time.Second)
		time.Sleep(clock.Nap)
		assert.Equal(t, 1, l.renewed())

		time.Sleep(2 * lease30)
		require.NoError(t, c.Err())
		require.NoError(t, ctx.Err())
		require.NoError(t, release(c))
	})
}

func TestAShortSuspendCountsAgainstAFixedLease(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		_, ctx := l.hold(true)
		l.suspend(10 * time.Second)
		time.Sleep(time.Second)
		l.suspend(10 * time.Second)
		<-ctx.Done()
		require.Equal(t, lease30-margin30, l.uptime())
	})
}

func TestAReplyCountsFromBeforeTheSuspendThatItCrossed(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		c, _ := l.hold(false)
		l.slowDown(0, 2*time.Second)
		time.Sleep(11 * time.Second) // the renewal was sent at 10 s
		l.suspend(5 * time.Second)
		time.Sleep(4 * time.Second) // its reply has come, and the next renewal's has not
		require.Equal(t, 10*time.Second+lease30-margin30, l.uptime()+c.ValidFor())
	})
}

func TestAGrantThatCrossedALongSuspendAdmitsNobody(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		l.slowDown(0, 10*time.Millisecond)
		c := claim(t, l.registry, "job")
		l.suspend(time.Hour)
		time.Sleep(5 * time.Second)
		require.ErrorIs(t, c.Withdraw(), errs.ErrNotAcquired)
	})
}

func TestALeaseStillCountsFromTheWriteAfterASuspend(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		l.suspend(time.Hour)
		l.slowDown(5*time.Second, 0)
		c, _ := l.hold(false)
		require.Equal(t, lease30-margin30, c.ValidFor())
	})
}

func TestAHoldsAgeIsRightAfterASuspend(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		l.suspend(time.Hour)
		c, _ := l.hold(false)
		time.Sleep(time.Second)
		assert.Equal(t, time.Second, time.Since(c.Granted()))

		var taken *Taken
		require.ErrorAs(t, claim(t, l.registry, "job").Withdraw(), &taken)
		assert.Equal(t, time.Second, time.Since(taken.Since))
	})
}

func TestASerialCountsTheSuspend(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		l.suspend(time.Hour)
		c, _ := l.hold(false)
		synctest.Wait()
		require.Equal(t, l.booted.Add(l.uptime()).UnixMicro(), c.actor.lock.Serial())
	})
}

func TestARegistryWithNoActorDoesNotLookAtTheClock(t *testing.T) {
	onLaptop(t, func(t *testing.T, l *laptop) {
		var looks atomic.Int64
		l.registry.setClock(clock.Following(func() time.Duration {
			looks.Add(1)
			return l.uptime()
		}))
		c, _ := l.hold(false)
		require.NoError(t, release(c))
		time.Sleep(time.Second)
		looks.Store(0)
		time.Sleep(time.Hour)
		require.Zero(t, looks.Load())
	})
}
