//go:build topology

package manager_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// A split is a Sentinel group whose primary can be cut off from its replica and its sentinel,
// together with the processes that are on its side.
type split struct {
	primary, replica, sentinel *redistest.Server

	toPrimary  *redistest.Proxy // for the replica and the sentinel, who know it by this address
	toSentinel *redistest.Proxy // for the processes on the primary's side
}

func newSplit(t *testing.T, downAfter time.Duration) *split {
	t.Helper()
	s := new(split)
	s.primary, s.replica, s.toPrimary = replicated(t)
	host, port, _ := net.SplitHostPort(s.toPrimary.Addr())
	s.sentinel = redistest.Must(t, func() (*redistest.Server, error) {
		return redistest.StartLoneSentinel(fmt.Sprintf("sentinel monitor mymaster %s %s 1\n"+
			"sentinel down-after-milliseconds mymaster %d", host, port, downAfter.Milliseconds()))
	})
	s.toSentinel = redistest.NewProxy(t, s.sentinel.Addr())
	eventually(t, "the sentinel knows the replica", func() bool {
		replicas, _ := do(t, s.sentinel, "SENTINEL", "REPLICAS", "mymaster").ToArray()
		return len(replicas) == 1
	})
	return s
}

// beside returns a process on the primary's side.
func (s *split) beside(t *testing.T) *manager.Manager {
	t.Helper()
	direct := func(opt *rueidis.ClientOption) {
		opt.DialCtxFn = func(ctx context.Context, addr string, d *net.Dialer, _ *tls.Config) (net.Conn, error) {
			if addr == s.toPrimary.Addr() {
				addr = s.primary.Addr()
			}
			return d.DialContext(ctx, "tcp", addr)
		}
	}
	return open(t, manager.Config{ClientOption: direct}, sentinelURL(s.toSentinel.Addr()))
}

func (s *split) cut()  { s.toPrimary.Silence(); s.toSentinel.Silence() }
func (s *split) heal() { s.toPrimary.Heal(); s.toSentinel.Heal() }

func TestAProcessThatIsCutOffWithThePrimaryStopsUsingIt(t *testing.T) {
	t.Parallel()
	s := newSplit(t, time.Second)
	m := s.beside(t)
	h := lock(t, m, "job")
	s.cut()
	requireEnds(t, h.Context(), manager.ErrLost)
	for _, err := range []error{errorOf(m.TryLock(t.Context(), "next")), m.Ping(t.Context())} {
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "may have been replaced")
	}

	eventually(t, "the replica is promoted", func() bool { return infoOf(t, s.replica, "replication")["role"] == "master" })
	s.toSentinel.Heal()
	eventually(t, "it follows", func() bool { return m.Ping(t.Context()) == nil })
	requireLocksOn(t, m, s.replica)
}

// requireOutlasts checks that a hold and new locks come through a fault that lasts for
// longer than a primary is ever used without proof, when its sentinels are quick to fail over.
func requireOutlasts(t *testing.T, m *manager.Manager, fault func()) {
	t.Helper()
	h := lock(t, m, "job")
	fault()
	time.Sleep(10 * time.Second)
	requireFree(t, m, "next")
	require.NoError(t, h.Unlock())
}

func TestAHoldOutlastsAPartitionThatIsTooShortForAFailover(t *testing.T) {
	t.Parallel()
	s := newSplit(t, 30*time.Second)
	requireOutlasts(t, s.beside(t), s.cut)
	s.heal()
}

func TestAHoldOutlastsTheLossOfAllSentinels(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	requireOutlasts(t, open(t, manager.Config{}, group.URL()), func() {
		for _, sentinel := range group.Sentinels {
			sentinel.Kill()
		}
	})
}

func TestAHoldOutlastsTheLossOfAReplicaWhileOnlyOneSentinelCanBeReached(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	var network redistest.Network
	for _, sentinel := range group.Sentinels[1:] {
		hole := redistest.NewProxy(t, sentinel.Addr())
		hole.Silence()
		network.Move(sentinel.Addr(), hole.Addr())
	}
	requireOutlasts(t, open(t, manager.Config{ClientOption: network.Carry}, group.URL()), group.Servers[1].Kill)
}

func TestAHoldOutlastsARestartWithItsData(t *testing.T) {
	t.Parallel()
	primary := redistest.NewServer(t, "--dir", t.TempDir(), "--appendonly", "yes", "--appendfsync", "always")
	m := open(t, manager.Config{}, sentinelURL(sentinelFor(t, primary, 0).Addr()))
	requireOutlasts(t, m, func() { require.NoError(t, primary.Restart()) })
}

func TestWithoutINFOAHoldOutlastsTheLossOfMostSentinelsThoughOneHasTwoNames(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, redistest.StartSentinel)
	for _, server := range group.Servers {
		do(t, server, "ACL", "SETUSER", "locks", "on", ">PASSWORD", "~*", "&*", "+@all", "-info")
	}
	alias := redistest.NewProxy(t, group.Sentinels[0].Addr())
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, "redis://locks:PASSWORD@"+alias.Addr()+"?master_set=redistest")
	requireOutlasts(t, m, func() {
		eventually(t, "it knows both names", func() bool { return network.Dials(group.Sentinels[0].Addr()) > 0 })
		group.Sentinels[1].Kill()
		group.Sentinels[2].Kill()
	})
}
