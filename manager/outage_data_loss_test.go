package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// slowToDial returns cfg for a process that loses every race to connect again.
func slowToDial(cfg manager.Config) manager.Config {
	network := new(redistest.Network)
	network.SetDialTime(150 * time.Millisecond)
	cfg.ClientOption = network.Carry
	return cfg
}

// A holder has a second in which to connect, so this runs alone.
func TestAHolderHearsOfARestartBeforeARivalEnters(t *testing.T) {
	slow(t)
	for name, args := range map[string][]string{
		"all rights":       nil,
		"the smallest ACL": append([]string{"--user"}, documentedACL(t)[2:]...),
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.NewServer(t, args...)
			url, cfg := server.URL(), manager.Config{Prefix: "app:", Recheck: never}
			if args != nil {
				url = "redis://locks:PASSWORD@" + server.Addr()
			}
			holder, rival := reachable(t, open(t, slowToDial(cfg), url)), warm(t, open(t, cfg, url))
			holds := map[string]*manager.Hold{
				"renewed": lock(t, holder, "renewed"),
				"fixed":   lock(t, holder, "fixed", manager.WithFixedLease(never)),
				"read":    lock(t, holder, "read", manager.WithShared()),
			}
			require.NoError(t, server.Restart())
			for name, h := range holds {
				requireToldFirst(t, h, rival, name)
			}
		})
	}
}

// It compares what happens within the second's pause, so it runs alone.
func TestThePauseDelaysOnlyNewLocksOfAProcessThatKnewTheEarlierPrimary(t *testing.T) {
	slow(t)
	old, promoted, _ := replicated(t)
	var network redistest.Network
	m := warm(t, open(t, manager.Config{ClientOption: network.Carry}, old.URL()))
	kept, given := lock(t, m, "kept"), lock(t, m, "given up")
	eventually(t, "the replica has the locks", func() bool { return number(t, promoted, "EXISTS", "kept", "given up") == 2 })
	do(t, promoted, "REPLICAOF", "NO", "ONE")
	network.Move(old.Addr(), promoted.Addr())
	old.Kill()

	try := goLock(t.Context(), m, "new", manager.WithWait(0))
	require.NoError(t, kept.Extend(t.Context(), never))
	require.NoError(t, given.Unlock())
	requireFree(t, open(t, manager.Config{}, promoted.URL()), "given up")
	require.Empty(t, try, "it made no pause")
	granted(t, try)
	require.NoError(t, kept.Err())
}

func TestAFlushEndsEveryHoldAtOnce(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: never}, server.URL()))
	for _, flush := range []string{"FLUSHALL", "FLUSHDB"} {
		holds := []*manager.Hold{
			lock(t, m, "renewed"+flush),
			lock(t, m, "fixed"+flush, manager.WithFixedLease(never)),
			lock(t, m, "read"+flush, manager.WithShared()),
		}
		do(t, server, flush)
		for _, h := range holds {
			requireEnds(t, h.Context(), manager.ErrLost)
		}
	}
}

func TestAFlushOfAnotherDatabaseCostsNoHold(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: never}, server.URL()+"/1"))
	h := lock(t, m, "job")
	before := m.Stats().RedisCalls
	do(t, server, "FLUSHDB")
	awaitCalls(t, m, before+1)
	require.NoError(t, h.Unlock())
}

func TestAFixedLeaseFindsADeletedKeyAsSoonAsARenewedOne(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		renewed, fixed := lock(t, m, "renewed"), lock(t, m, "fixed", manager.WithFixedLease(never))
		time.Sleep(time.Second)
		w.Del("renewed")
		w.Del("fixed")
		requireEnds(t, renewed.Context(), manager.ErrLost)
		require.Less(t, timed(func() { requireEnds(t, fixed.Context(), manager.ErrLost) }), 3*roundTrip)
	})
}

func TestGrantThatWasRemovedOnItsWayStartsNoHold(t *testing.T) {
	t.Parallel()
	primary, _, link := replicated(t)
	a := warm(t, open(t, manager.Config{Replicas: 1, Timeout: never}, primary.URL()))
	b := open(t, manager.Config{}, primary.URL())
	link.Silence()
	slow := goLock(t.Context(), a, "job")
	eventually(t, "the grant waits for the replica", func() bool { return number(t, primary, "EXISTS", "job") == 1 })
	forceUnlock(t, a, "job")
	h := lock(t, b, "job")

	link.Heal()
	eventually(t, "the reply has come", func() bool { return len(slow) > 0 || status(t, b, "job").WaitingProcesses > 0 })
	require.Empty(t, slow, "two holders")
	require.NoError(t, h.Unlock())
	granted(t, slow)
}
