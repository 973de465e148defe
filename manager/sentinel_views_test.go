package manager_test

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// sentinelFor starts a sentinel that names primary, as of so many failovers.
func sentinelFor(t *testing.T, primary *redistest.Server, epoch int) *redistest.Server {
	t.Helper()
	host, port, _ := net.SplitHostPort(primary.Addr())
	return redistest.Must(t, func() (*redistest.Server, error) {
		return redistest.StartLoneSentinel("sentinel monitor mymaster " + host + " " + port + " 9\n" +
			"sentinel config-epoch mymaster " + strconv.Itoa(epoch))
	})
}

func sentinelURL(addrs ...string) string {
	return "redis://" + strings.Join(addrs, ",") + "?master_set=mymaster"
}

// questions returns how often a sentinel has been asked for the primary.
func questions(network *redistest.Network) int {
	return strings.Count(strings.Join(network.Sent("SENTINEL"), ""), "GET-MASTER-ADDR-BY-NAME")
}

// requireLocksOn checks where m's next lock is written.
func requireLocksOn(t *testing.T, m *manager.Manager, server *redistest.Server) {
	t.Helper()
	h := lock(t, m, "where")
	require.Equal(t, 1, number(t, server, "EXISTS", "where"))
	require.NoError(t, h.Unlock())
}

func TestTheSentinelWithTheLatestViewIsBelieved(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("waits for the sentinels to be asked again")
	}
	old, promoted := redistest.NewServer(t), redistest.NewServer(t)
	stale := sentinelFor(t, old, 1)
	current := redistest.NewProxy(t, sentinelFor(t, promoted, 2).Addr())
	var network redistest.Network
	m := open(t, manager.Config{Timeout: patience, ClientOption: network.Carry}, sentinelURL(stale.Addr(), current.Addr()))
	eventually(t, "it finds the new primary", func() bool {
		h := lock(t, m, "where")
		defer func() { _ = h.Unlock() }()
		return number(t, promoted, "EXISTS", "where") == 1
	})

	// The sentinel that knows better is slow from here on, but it is there.
	current.SetDelay(150 * time.Millisecond)
	current.Cut()
	held := lock(t, m, "job")
	for goal := questions(&network) + 4; questions(&network) < goal; time.Sleep(20 * time.Millisecond) {
		requireLocksOn(t, m, promoted)
	}
	require.NoError(t, held.Unlock())

	// With that one gone, the group may have been set up anew.
	current.Refuse()
	eventually(t, "it follows the one that is left", func() bool {
		h := lock(t, m, "anew")
		defer func() { _ = h.Unlock() }()
		return number(t, old, "EXISTS", "anew") == 1
	})
}

func TestASentinelsAddressIsNotTrustedInOtherHands(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("waits for the sentinels to meet")
	}
	ours, theirs := redistest.NewServer(t), redistest.NewServer(t)
	given, learnt, stranger := sentinelFor(t, ours, 1), sentinelFor(t, ours, 1), sentinelFor(t, theirs, 5)
	eventually(t, "the sentinels meet", func() bool {
		others, _ := do(t, given, "SENTINEL", "SENTINELS", "mymaster").ToArray()
		return len(others) == 1
	})
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(given.Addr()))
	requireLocksOn(t, m, ours)

	network.Move(learnt.Addr(), stranger.Addr())
	learnt.Kill()
	given.Kill()
	for goal := questions(&network) + 2; questions(&network) < goal; time.Sleep(20 * time.Millisecond) {
		requireLocksOn(t, m, ours)
	}
}
