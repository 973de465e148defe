package link

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestAReleaseStaysBehindAnAcquireThatTimedOut(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late = timeout + keepAlive/2 })
		require.ErrorIs(t, b.call(trust.Lock, "acquire", timeout).Err, errTimeout)
		b.set(func(c *conditions) { c.late = 0 })
		require.NoError(t, b.call(trust.Release, "release", timeout).Err)
		require.Equal(t, []string{"0 SET acquire", "0 SET release"}, read(b, &b.story))
		require.Len(t, read(b, &b.dials), 1)
	})
}

func TestASlowServerKeepsItsConnection(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late = 8 * time.Second })
		slowed := time.Now()
		for range 20 {
			began := time.Now()
			result := b.call(trust.Renewal, "job", lease)
			require.NoError(t, result.Err)
			require.False(t, result.Resent)
			require.Equal(t, 8*time.Second, time.Since(began))
			time.Sleep(2 * time.Second)
		}
		require.Equal(t, []int{0}, b.openWires())
		require.Less(t, slices.MaxFunc(read(b, &b.dials), time.Time.Compare).Sub(slowed), 12*time.Second, "only the first quiet spell has a successor")
	})
}

func TestADeadConnectionIsClosedBeforeItsRenewalIsSentAgain(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.kill()
		began := time.Now()
		result := b.call(trust.Renewal, "job", lease)
		require.NoError(t, result.Err)
		require.True(t, result.Resent)
		require.Equal(t, keepAlive+timeout, time.Since(began))
		require.Equal(t, []string{"0 SET job", "0 closed", "1 SET job"}, read(b, &b.story))
	})
}

func TestADeadConnectionIsReplacedUnaskedOnlyForAHolder(t *testing.T) {
	for holding, open := range map[bool]int{true: 1, false: 0} {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			b.set(func(c *conditions) { c.holding = holding })
			b.kill()
			time.Sleep(keepAlive + timeout)
			require.Equal(t, []int{open}, b.openWires())

			began := time.Now()
			require.NoError(t, b.call(trust.Lock, "job", timeout).Err)
			require.Zero(t, time.Since(began))
			require.Equal(t, []string{"0 closed", "1 SET job"}, read(b, &b.story))
		})
	}
}

func TestAFailedSuccessorClosesNothing(t *testing.T) {
	for name, reject := range map[string]func(*conditions){
		"no listener": func(c *conditions) { c.dialErr = syscall.ECONNREFUSED },
		"maxclients":  func(c *conditions) { c.greeting = "-ERR max number of clients reached\r\n" },
	} {
		t.Run(name, func(t *testing.T) {
			inConnectedLab(t, func(t *testing.T, b *lab) {
				b.set(reject)
				b.set(func(c *conditions) { c.late = 10 * time.Second })
				time.AfterFunc(time.Second, func() { b.set(func(c *conditions) { c.late = 0 }) })
				require.NoError(t, b.call(trust.Renewal, "job", lease).Err)
				require.Greater(t, len(read(b, &b.dials)), 10)
				require.Equal(t, []int{0}, b.openWires())
			})
		})
	}
}

func TestOnlyHoldersUseAQuietConnection(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late, c.dialTime = 6*time.Second, time.Hour })
		time.Sleep(keepAlive + timeout + time.Millisecond) // the reply to the ping is 4 s away
		b.set(func(c *conditions) { c.late = 0 })
		go func() { assert.NoError(t, b.call(trust.Renewal, "renewal", lease).Err) }()
		require.True(t, errs.Unsent(b.call(trust.Lock, "early", timeout).Err))
		time.Sleep(time.Second)
		require.NoError(t, b.call(trust.Lock, "late", timeout).Err, "it does not wait for the successor")
		require.Equal(t, []string{"0 SET renewal", "0 SET late"}, read(b, &b.story))
	})
}

func TestASuccessorAtAnotherIncarnationWinsThoughItAnswersLast(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late, c.dialTime, c.runID = 4*time.Second, 1500*time.Millisecond, "second" })
		require.Equal(t, "first", b.call(trust.Renewal, "before", lease).Peer.RunID)
		// The successor is half a second from its greeting. This reply is behind that of a ping.
		b.set(func(c *conditions) { c.late = 0 })
		require.Equal(t, "second", b.call(trust.Renewal, "after", lease).Peer.RunID)
		require.Equal(t, []string{"0 SET before", "0 SET after", "0 closed", "1 SET after"}, read(b, &b.story))
	})
}

func TestTheRepliesOfASeveredConnectionAreDropped(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		// As if rueidis had read the reply just before the socket was closed.
		b.session.Load().home.shared.Load().severed.Store(true)
		require.True(t, b.call(trust.Renewal, "job", lease).Resent)
	})
}

func TestAWaitStaysOnItsConnection(t *testing.T) {
	t.Run("slow", func(t *testing.T) {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			require.NoError(t, b.renewConfirmed("warm").Err)
			b.set(func(c *conditions) { c.late, c.dialTime = 6*time.Second, time.Hour })
			result := b.renewConfirmed("job")
			require.NoError(t, result.Err)
			require.NoError(t, result.Unconfirmed)
			require.Equal(t, []string{"1 SET warm", "1 WAIT", "1 SET job", "1 WAIT"}, read(b, &b.story))
		})
	})
	t.Run("dead alone", func(t *testing.T) {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			require.NoError(t, b.renewConfirmed("warm").Err)
			b.set(func(c *conditions) { c.spared = 1 })
			b.kill()
			b.set(func(*conditions) { b.story = nil })
			began := time.Now()
			require.NoError(t, b.renewConfirmed("job").Err)
			require.LessOrEqual(t, time.Since(began), timeout)
			require.Equal(t, []string{"1 SET job", "1 closed", "2 SET job", "2 WAIT"}, read(b, &b.story))
		})
	})
	t.Run("dead between the write and the WAIT", func(t *testing.T) {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			result := b.send(&Batch{Wrote: func([]int, Result) bool { b.kill(); return true }}, "job", lease)
			require.Error(t, result.Unconfirmed)
			require.Equal(t, []string{"1 SET job", "1 WAIT", "0 closed", "1 closed"}, read(b, &b.story))
		})
	})
}

func TestAQuietConnectionForSubscriptionsIsClosed(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		conn, err := b.session.Load().home.Dial(context.Background())
		require.NoError(t, err)
		b.set(func(c *conditions) { c.dialErr = syscall.ECONNREFUSED })
		b.kill()
		time.Sleep(2*keepAlive + timeout)
		require.Equal(t, []int{0}, b.openWires())
		require.False(t, conn.alive())
	})
}

func TestASlowDialDoesNotLeadBackToAnEarlierIncarnation(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		node := b.session.Load().home
		b.set(func(c *conditions) { c.late = 500 * time.Millisecond })
		dialled := make(chan error)
		go func() { dialled <- node.dialSpare() }()
		time.Sleep(600 * time.Millisecond) // the first incarnation's INFO is on its way
		b.set(func(c *conditions) { c.late, c.runID = 0, "second" })
		node.shared.Load().Close()
		require.Equal(t, "second", b.call(trust.Renewal, "job", lease).Peer.RunID)
		require.ErrorIs(t, <-dialled, errOutdated)
		require.True(t, node.connected())
	})
}
