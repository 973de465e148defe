package link

import (
	"cmp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store/trust"
)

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

// Where servers do not say which incarnation they are, nothing else would close it.
func TestTheRenewingConnectionEndsWithTheSharedOne(t *testing.T) {
	inLab(t, func(t *testing.T, b *lab) {
		b.set(func(c *conditions) { c.runID = "" })
		require.NoError(t, b.lockConfirmed("job").Err)
		node := b.session.Load().home
		old := node.renewing.Load()
		node.shared.Load().Close()

		result := b.renewConfirmed("job")
		require.NoError(t, result.Err)
		require.NotSame(t, old, result.Conn)
		require.False(t, old.alive())
	})
}
