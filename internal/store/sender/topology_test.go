//go:build topology

package sender

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.Must(t, redistest.StartCluster)
	s := open(t, rueidis.ClientOption{InitAddress: []string{cluster.Servers[0].Addr()}}, link.Config{})
	requireDone(t, together(t, s, each(acquire, "", 100)...))

	t.Run("renewals go on while their slot moves", func(t *testing.T) {
		requireDone(t, together(t, s, each(acquire, "{moving}", 3)...))
		require.NoError(t, cluster.MoveSlot("{moving}", func() {
			answers := together(t, s, append(each(renew, "{moving}", 3), acquire("{moving}new"))...)
			requireDone(t, answers[:3])
			if err := answers[3].wait(t); err != nil {
				require.False(t, errs.Lasting(err))
			}
		}))
		requireDone(t, together(t, s, each(release, "{moving}", 3)...))
	})

	t.Run("a frozen primary holds up no other", func(t *testing.T) {
		frozen, err := cluster.Primary("{frozen}")
		require.NoError(t, err)
		require.Eventually(t, func() bool { return s.link.Route("{frozen}") == frozen.Addr() }, timeLimit, time.Millisecond)
		frozen.Freeze()
		defer frozen.Thaw()
		jam(t, s, "{frozen}")
		elsewhere := 0
		for s.link.Route(strconv.Itoa(elsewhere)) == frozen.Addr() {
			elsewhere++
		}
		require.Equal(t, store.Done, submit(s, release(strconv.Itoa(elsewhere)), store.Checking).outcome(t))
	})
}
