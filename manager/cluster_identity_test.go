//go:build topology

package manager_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestAReplicasAddressLeadsNobodyToAnotherCluster(t *testing.T) {
	t.Parallel()
	ours, stranger := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	holder := open(t, manager.Config{}, ours.URL())
	h := lock(t, holder, "job")
	var rivals []*manager.Manager
	for range 10 {
		rivals = append(rivals, warm(t, open(t, manager.Config{ClientOption: network.Carry}, ours.URL())))
	}
	for _, replica := range ours.Servers[3:] {
		network.Move(replica.Addr(), stranger.Addr())
		replica.Kill()
	}

	// Ping looks at the layout every half second, and asks the nodes in a new order each time.
	for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(100 * time.Millisecond) {
		for _, m := range rivals {
			require.NoError(t, m.Ping(t.Context()))
			requireTaken(t, m, "job")
		}
	}
	require.Zero(t, callsOf(t, stranger, "eval", "evalsha"))
	require.NoError(t, h.Unlock())
}

func TestAStrangerAtAPrimarysAddressIsSentNoScript(t *testing.T) {
	t.Parallel()
	ours, stranger := redistest.Must(t, redistest.StartCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	h := lock(t, open(t, manager.Config{}, ours.URL()), "job")
	rival := warm(t, open(t, manager.Config{ClientOption: network.Carry}, ours.URL()))
	primary, _ := otherPrimary(t, ours, "job")
	awaitReplicated(t, primary)
	network.Move(primary.Addr(), stranger.Addr())
	primary.Kill()

	eventually(t, "the replica has taken over", func() bool {
		_, err := rival.TryLock(t.Context(), "job")
		require.Error(t, err, "two holders")
		return isTaken(err)
	})
	require.Zero(t, callsOf(t, stranger, "eval", "evalsha"))
	require.NoError(t, h.Err())
}

func TestTheURLIntroducesAClusterThatHasBeenSetUpAnew(t *testing.T) {
	t.Parallel()
	old, anew := redistest.Must(t, redistest.StartOneNodeCluster), redistest.Must(t, redistest.StartOneNodeCluster)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, old.URL()))
	network.Move(old.Addr(), anew.Addr())
	old.Kill()
	for i := range 3 {
		lock(t, m, strconv.Itoa(i))
	}
	require.Equal(t, 3, number(t, anew, "DBSIZE"))
}
