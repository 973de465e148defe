package manager_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// questions returns how often a sentinel has been asked for the primary.
func questions(network *redistest.Network) int {
	return strings.Count(strings.Join(network.Sent("SENTINEL"), ""), "GET-MASTER-ADDR-BY-NAME")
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
	requireStaysOn(t, m, promoted, &network, 4)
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
	awaitPeers(t, given, 1)
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(given.Addr()))
	requireLocksOn(t, m, ours)

	network.Move(learnt.Addr(), stranger.Addr())
	learnt.Kill()
	given.Kill()
	requireStaysOn(t, m, ours, &network, 2)
}

// requireStaysOn checks where m's locks go, until it has asked the sentinels so many more questions.
func requireStaysOn(t *testing.T, m *manager.Manager, server *redistest.Server, network *redistest.Network, more int) {
	t.Helper()
	for goal := questions(network) + more; questions(network) < goal; time.Sleep(20 * time.Millisecond) {
		requireLocksOn(t, m, server)
	}
}

// awaitPeers waits until a sentinel lists so many others.
func awaitPeers(t *testing.T, sentinel *redistest.Server, n int) {
	t.Helper()
	eventually(t, "the sentinels meet", func() bool {
		others, _ := do(t, sentinel, "SENTINEL", "SENTINELS", "mymaster").ToArray()
		return len(others) == n
	})
}

func TestTheMajorityOfSentinelsDecidesWithinAnEpoch(t *testing.T) {
	slow(t)
	t.Parallel()
	ours, other := redistest.NewServer(t), redistest.NewServer(t)
	addrs := []string{sentinelFor(t, other, 0).Addr()}
	for range 2 { // the dissenter is the first to answer
		far := redistest.NewProxy(t, sentinelFor(t, ours, 0).Addr())
		far.SetDelay(10 * time.Millisecond)
		addrs = append(addrs, far.Addr())
	}
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(addrs...))
	requireStaysOn(t, m, ours, &network, 10)
	require.Zero(t, callsOf(t, other, "eval", "evalsha"))
}

func TestANewProcessWaitsWhileTheSentinelsAreSplitEvenly(t *testing.T) {
	t.Parallel()
	one, other := redistest.NewServer(t), redistest.NewServer(t)
	m := open(t, manager.Config{}, sentinelURL(sentinelFor(t, one, 0).Addr(), sentinelFor(t, other, 0).Addr()))
	_, err := m.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "split evenly")
}

func TestTwoSentinelsFromAnOldTemplateDoNotOutvoteANewerEpoch(t *testing.T) {
	slow(t)
	t.Parallel()
	old, promoted := redistest.NewServer(t), redistest.NewServer(t)
	url := sentinelURL(sentinelFor(t, old, 0).Addr(), sentinelFor(t, old, 0).Addr(), sentinelFor(t, promoted, 1).Addr())
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, url)
	eventually(t, "it has heard them all", func() bool { return m.Ping(t.Context()) == nil && questions(&network) >= 6 })
	requireStaysOn(t, m, promoted, &network, 6)
}

func TestASentinelThatGoesByTwoNamesHasOneVote(t *testing.T) {
	t.Parallel()
	one, other := redistest.NewServer(t), redistest.NewServer(t)
	twice := sentinelFor(t, one, 0)
	alias := redistest.NewProxy(t, twice.Addr())
	m := open(t, manager.Config{}, sentinelURL(twice.Addr(), alias.Addr(), sentinelFor(t, other, 0).Addr()))
	_, err := m.TryLock(t.Context(), "job")
	require.ErrorContains(t, err, "split evenly")
}

func TestSentinelsThatKnowThePrimaryByTwoNamesAreNotSplit(t *testing.T) {
	slow(t)
	t.Parallel()
	primary := redistest.NewServer(t)
	host, port, _ := net.SplitHostPort(redistest.NewProxy(t, primary.Addr()).Addr())
	byAlias := redistest.Must(t, func() (*redistest.Server, error) {
		return redistest.StartLoneSentinel("sentinel monitor mymaster " + host + " " + port + " 9")
	})
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(sentinelFor(t, primary, 0).Addr(), byAlias.Addr()))
	h := lock(t, m, "job")
	requireStaysOn(t, m, primary, &network, 4)
	require.NoError(t, h.Unlock())
}

func TestARetiredSentinelIsDialledNoMore(t *testing.T) {
	slow(t)
	t.Parallel()
	primary := redistest.NewServer(t)
	given, retired := sentinelFor(t, primary, 0), sentinelFor(t, primary, 0)
	awaitPeers(t, given, 1)
	var network redistest.Network
	m := open(t, manager.Config{ClientOption: network.Carry}, sentinelURL(given.Addr()))
	requireStaysOn(t, m, primary, &network, 3)
	require.Positive(t, network.Dials(retired.Addr()))

	retired.Kill()
	do(t, given, "SENTINEL", "RESET", "mymaster")
	eventually(t, "it is left alone while the other is asked", func() bool {
		dials := network.Dials(retired.Addr())
		requireStaysOn(t, m, primary, &network, 2)
		return network.Dials(retired.Addr()) == dials
	})
}
