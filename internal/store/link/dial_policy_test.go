package link

import (
	"context"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestOnlyADialThatTimedOutGetsLongerTheNextTime(t *testing.T) {
	p, now := &dialPolicy{timeout: timeout}, time.Now()
	first := p.dialLimit()
	p.failed(now, Classify(syscall.ECONNREFUSED), 0)
	require.Equal(t, first, p.dialLimit())
	p.failed(now, Classify(context.DeadlineExceeded), 0)
	require.Equal(t, 2*first, p.dialLimit())
	require.Equal(t, 2*first, p.fresh().dialLimit())
	for range 100 {
		p.failed(now, Classify(context.DeadlineExceeded), 0)
	}
	require.Equal(t, first<<maxDoublings, p.dialLimit())
	p.succeeded()
	require.Equal(t, first, p.dialLimit())
}

func TestToleranceFollowsASlowAnswerForAWhile(t *testing.T) {
	p, now := &dialPolicy{timeout: timeout, maxTolerance: lease / 3}, time.Now()
	p.answeredLate(now, 3*time.Second)
	require.Equal(t, 6*time.Second, p.tolerance(now.Add(5*time.Second), timeout))
	require.Equal(t, timeout, p.tolerance(now.Add(6*time.Second), timeout))
	p.answeredLate(now, time.Hour)
	require.Equal(t, lease/3, p.tolerance(now, timeout))
	require.Equal(t, timeout, p.tolerance(now.Add(lease), timeout))
}

func TestSubscriptionsGiveWayOnlyAfterASlowDial(t *testing.T) {
	p, now := &dialPolicy{timeout: timeout}, time.Now()
	p.connected(now, timeout/4, 0.5)
	require.Negative(t, p.pauseForOthers(now))
	p.connected(now, 3*time.Second, 0.5)
	require.Equal(t, 6*time.Second, p.pauseForOthers(now))
	p.connected(now, time.Hour, 0.5)
	require.Equal(t, 4*timeout, p.pauseForOthers(now))
}

func gaps(times []time.Time) (between []time.Duration) {
	for i := 1; i < len(times); i++ {
		between = append(between, times[i].Sub(times[i-1]))
	}
	return between
}

func TestAHolderRedialsWithinHalfASecondAndNotInStep(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.dialErr = syscall.ECONNREFUSED })
		b.cut()
		time.Sleep(time.Minute)
		pauses := gaps(read(b, &b.dials)[1:])
		slices.Sort(pauses)
		require.GreaterOrEqual(t, pauses[0], dialPause)
		require.Less(t, pauses[len(pauses)-1], 500*time.Millisecond)
		require.Greater(t, len(slices.Compact(pauses)), 50)
		require.Zero(t, b.logged("\n"))
	})
}

func TestAWrongPasswordIsLoggedOnceAndTriedSeldom(t *testing.T) {
	for name, in := range map[string]func(*testing.T, func(*testing.T, *lab)){"at first": inLab, "later": inConnectedLab} {
		t.Run(name, func(t *testing.T) {
			in(t, func(t *testing.T, b *lab) {
				for outage := 1; outage <= 2; outage++ {
					b.set(func(c *conditions) { c.greeting = "-WRONGPASS invalid username-password pair\r\n" })
					b.cut()
					before := len(read(b, &b.dials))
					for end := time.Now().Add(35 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
						began := time.Now()
						err := b.call(trust.Lock, "job", timeout).Err
						require.ErrorContains(t, err, "WRONGPASS")
						require.True(t, errs.Lasting(err))
						require.LessOrEqual(t, time.Since(began), 2*maxPause, "a call sits out no long pause")
					}
					require.LessOrEqual(t, len(read(b, &b.dials))-before, 12)
					require.Equal(t, outage, b.logged("WRONGPASS"))

					b.set(func(c *conditions) { c.greeting = "" })
					time.Sleep(maxLastingPause)
					require.NoError(t, b.call(trust.Read, "job", timeout).Err)
				}
			})
		})
	}
}

func TestAHoldThatIsAboutToEndCutsALongPauseShort(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.greeting = "-WRONGPASS invalid username-password pair\r\n" })
		b.cut()
		for len(read(b, &b.dials)) < 10 {
			time.Sleep(dialPause)
		}
		b.set(func(c *conditions) { c.greeting = "" })
		time.Sleep(dialPause)
		require.Error(t, b.call(trust.Renewal, "job", timeout).Err)
		began := time.Now()
		require.NoError(t, b.call(trust.UrgentRenewal, "job", timeout).Err)
		require.Less(t, time.Since(began), dialPause)
	})
}

func TestASlowDialIsNotThrownAway(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late = 7 * time.Second })
		began := time.Now()
		b.cut()
		require.NoError(t, b.call(trust.Renewal, "job", lease).Err)
		require.Equal(t, 3*7*time.Second, time.Since(began), "a greeting, the questions, and the call")
		require.Equal(t, []int{1}, b.openWires())
	})
}

func TestAStallJustAfterTheGreetingCostsNoDial(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.late = 10 * time.Millisecond })
		b.cut()
		b.set(func(c *conditions) { c.late = 5 * time.Second })
		require.NoError(t, b.call(trust.Renewal, "job", lease).Err)
		require.Len(t, read(b, &b.dials), 2)
	})
}

func TestADialThatHangsHidesNoServerThatIsBack(t *testing.T) {
	for outage := time.Second; outage < time.Minute; outage += 15 * time.Second {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			b.set(func(c *conditions) { c.dead = math.MaxInt })
			b.cut()
			time.Sleep(outage)
			require.LessOrEqual(t, len(b.openWires()), 2)
			b.kill()
			began := time.Now()
			for b.call(trust.Renewal, "job", lease).Err != nil { // the dial may just have had its time
				require.Less(t, time.Since(began), timeout)
			}
			require.LessOrEqual(t, time.Since(began), timeout+maxPause)
		})
	}
}

func TestTheConnectionThatRenewsComesFirst(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.dialTime, c.holding = 500*time.Millisecond, false })
		b.cut()
		node := b.session.Load().home
		conn, err := node.Dial(context.Background())
		require.NoError(t, err)
		require.Same(t, read(b, &b.wires)[1], node.shared.Load().socket.Conn)
		require.Same(t, read(b, &b.wires)[2], conn.socket.Conn)
		require.Equal(t, 500*time.Millisecond, gaps(read(b, &b.dials))[1])
	})
}
