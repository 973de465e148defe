package link

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// makeReserve makes a call whose connection then becomes the reserve.
func makeReserve(t *testing.T, l *Link) {
	t.Helper()
	results, unconfirmed := confirmed(t.Context(), l, sets("first", 1), false)
	require.NoError(t, cmp.Or(results[0].Err, unconfirmed))
}

// renew sends a renewal, which a WAIT follows if wrote is set.
func renew(ctx context.Context, l *Link, wrote bool) Result {
	batch := confirmedBatch(trust.Renewal)
	batch.Wrote = func([]int, Result) bool { return wrote }
	return sendOne(ctx, l, batch, "job")
}

func TestLateRenewalsNeedNoDial(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		b.set(func(c *conditions) { c.late, c.dialTime = 6*time.Second, time.Hour })

		var renewals sync.WaitGroup
		for i := range 3 * maxWaits {
			renewals.Go(func() {
				result := b.renewConfirmed(strconv.Itoa(i))
				assert.NoError(t, cmp.Or(result.Err, result.Unconfirmed))
			})
			time.Sleep(timeout / 4)
		}
		renewals.Wait()
	})
}

func TestACallerThatTimesOutLeavesTheRenewalsTheirConnection(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		require.NoError(t, b.lockConfirmed("second").Err)
		b.set(func(c *conditions) { c.late, c.dialTime = 6*time.Second, time.Hour })

		require.Error(t, b.lockConfirmed("late").Err)
		result := b.renewConfirmed("job")
		require.NoError(t, cmp.Or(result.Err, result.Unconfirmed))
	})
}

func TestARenewalThatIsGivenUpLeavesTheOthersTheirConnection(t *testing.T) {
	// Replies take 3 s, so a renewal is in its write after 2 s, and in its WAIT after 4 s.
	for _, limit := range []time.Duration{2 * time.Second, 4 * time.Second} {
		inConnectedLab(t, func(t *testing.T, b *lab) {
			require.NoError(t, b.lockConfirmed("job").Err)
			b.set(func(c *conditions) { c.late, c.dialTime = 3*time.Second, time.Hour })

			givenUp := b.send(confirmedBatch(trust.Renewal), "unlocked", limit)
			require.Error(t, cmp.Or(givenUp.Err, givenUp.Unconfirmed))
			result := b.renewConfirmed("job")
			require.NoError(t, cmp.Or(result.Err, result.Unconfirmed))
		})
	}
}

func TestADeadReserveIsNoticedBetweenTheRepliesToTwoWaits(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		reserve := b.session.Load().home.reserve.Load()
		b.set(func(c *conditions) { c.late, c.dialTime = time.Second, time.Hour })
		var renewals sync.WaitGroup
		renewals.Go(func() { b.renewConfirmed("first") })
		synctest.Wait()
		renewals.Go(func() { b.renewConfirmed("second") }) // it joins the first after 0.5 s

		// The first WAIT is on its way from 1 s to 2 s. The second leaves at 1.5 s, and is lost.
		time.Sleep(1250 * time.Millisecond)
		b.set(func(c *conditions) { c.spared = 1 })
		b.kill()
		time.Sleep(4 * timeout)
		require.False(t, reserve.alive())
		renewals.Wait()
	})
}

// A holder hears of a break only from its next call, so that must not queue behind other holders' WAITs.
func TestARenewalDoesNotWaitForTheReplicasOfAnother(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t) // it has no replica, so a WAIT takes all of its time
	l := open(t, server.URL(), Config{Replicas: 1, Timeout: time.Hour})
	makeReserve(t, l)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var blocked sync.WaitGroup
	defer blocked.Wait()
	defer cancel()
	blocked.Go(func() { renew(ctx, l, true) })
	require.Eventually(t, func() bool {
		info, err := server.Info("clients")
		return err == nil && info["blocked_clients"] == "1"
	}, time.Minute, time.Millisecond)

	require.NoError(t, renew(ctx, l, false).Err)
}

func TestWithNoRunIDTheConnectionsForWaitEndWithTheSharedOne(t *testing.T) {
	inLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.runID = "" })
		require.NoError(t, b.lockConfirmed("job").Err)
		require.NoError(t, b.lockConfirmed("second").Err)
		require.Equal(t, []int{0, 1, 2}, b.openWires(), "the shared one, the reserve, and one that is idle")
		b.session.Load().home.shared.Load().Close()

		require.NoError(t, b.renewConfirmed("job").Err)
		require.Equal(t, []int{3, 4}, b.openWires())
	})
}

func TestARenewalWhoseDialIsRefusedDoesNotQueueOnTheReserve(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		b.set(func(c *conditions) { c.late, c.dialErr = timeout/4, syscall.ECONNREFUSED })
		var first sync.WaitGroup
		first.Go(func() { assert.NoError(t, b.renewConfirmed("first").Err) })
		synctest.Wait()
		require.ErrorIs(t, b.renewConfirmed("second").Err, syscall.ECONNREFUSED)
		first.Wait()
	})
}

// After a failover the holder must be free to ask the new primary, within the second that rivals wait.
func TestAWaitEndsAtOnceWithItsNode(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		batch := confirmedBatch(trust.Renewal)
		batch.Wrote = func([]int, Result) bool {
			b.set(func(c *conditions) { c.late = timeout / 2 })
			time.AfterFunc(time.Millisecond, b.session.Load().home.cancel)
			return true
		}
		began := time.Now()
		require.Error(t, b.send(batch, "job", lease).Unconfirmed)
		require.Less(t, time.Since(began), timeout/20)
	})
}

func TestAnUnusedReserveIsDroppedWithAConnectionThatFailed(t *testing.T) {
	inConnectedLab(t, func(t *testing.T, b *lab) {
		require.NoError(t, b.lockConfirmed("job").Err)
		node := b.session.Load().home
		node.drop(node.shared.Load())
		require.False(t, node.reserve.Load().alive())
	})
}

func TestALentReserveIsClosedWhenItsOnlyRenewalTimesOut(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	l := lendWith(t, server.Addr(), Config{Replicas: 1})
	makeReserve(t, l)
	reserve := l.session.Load().home.reserve.Load()

	server.Freeze()
	defer server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.Error(t, renew(ctx, l, true).Err)
	require.False(t, reserve.alive())
}

func TestALentReserveOutlastsAServerThatStallsInItsWait(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	l := lendWith(t, server.Addr(), Config{Replicas: 1, Timeout: timeout})
	makeReserve(t, l)

	batch := confirmedBatch(trust.Renewal)
	batch.Wrote = func([]int, Result) bool {
		server.Freeze()
		time.AfterFunc(timeout*5/4, server.Thaw)
		return true
	}
	require.ErrorContains(t, sendOne(patient(t), l, batch, "job").Unconfirmed, "0 of 1 replicas")
}
