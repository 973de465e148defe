package manager_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

func TestRedlockDoesWithoutAMinority(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*redistest.Server){"dead": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := startGroup(t, 5)
			// One wait for a stopped server would outlast the test's patience.
			cfg := manager.Config{Timeout: never, Recheck: never}
			midRun := warm(t, open(t, cfg, servers.URLs()...))
			h := lock(t, midRun, "kept", manager.WithRenewedLease(2*time.Second))
			awaitKey(t, servers, "kept", 1)
			stop(servers[0])
			stop(servers[3])
			defer servers[0].Kill() // ends the dials that Close would wait an hour for
			defer servers[3].Kill()

			fromTheStart := open(t, cfg, servers.URLs()...)
			contend(t, []*manager.Manager{midRun, fromTheStart}, 10, 10, manager.WithFence())
			exercise(t, midRun, fromTheStart)
			awaitRenewal(t, fromTheStart, "kept")
			require.NoError(t, h.Unlock())
		})
	}
}

func TestRedlockSpendsFewGoroutinesOnAFrozenServer(t *testing.T) {
	slow(t)
	servers := startGroup(t, 3)
	m := warm(t, open(t, manager.Config{Timeout: never}, servers.URLs()...))
	servers[1].Freeze()
	defer servers[1].Thaw()
	names := 0
	cycle := func() {
		names++
		require.NoError(t, m.Do(t.Context(), strconv.Itoa(names), nothing))
	}
	cycle()
	require.NoError(t, m.Ping(t.Context())) // waits until the server counts as stalled
	before := runtime.NumGoroutine()
	for range 1000 {
		cycle()
	}
	require.Less(t, runtime.NumGoroutine()-before, 100)
}

func TestRedlockWithoutAMajority(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 5)
	m := open(t, manager.Config{Lease: shortLease}, servers.URLs()...)
	h := lock(t, m, "held")
	for _, server := range servers[:3] {
		server.Kill()
	}
	requireOnly(t, m.Ping(t.Context()), manager.ErrUnavailable)
	for _, wait := range []time.Duration{0, 200 * time.Millisecond} {
		_, err := m.Lock(t.Context(), "job", manager.WithWait(wait), manager.WithFixedLease(never))
		requireOnly(t, err, manager.ErrUnavailable)
	}
	awaitKey(t, servers[3:], "job", 0)
	requireEnds(t, h.Context(), manager.ErrLost)
}

func TestRedlockNeedsAMajorityOfGrants(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, n := range []int{3, 4, 5} {
		servers := startGroup(t, n)
		m := open(t, manager.Config{}, servers.URLs()...)
		blocking := (n + 1) / 2
		for _, server := range servers[:blocking] {
			do(t, server, "SET", "job", "someone else", "PX", "3600000")
		}
		requireTaken(t, m, "job")
		require.True(t, status(t, m, "job").Locked)
		awaitKey(t, servers[blocking:], "job", 0)

		do(t, servers[0], "DEL", "job")
		h := lock(t, m, "job")
		do(t, servers[0], "DEL", "job") // as when a clock jumps
		requireOnly(t, h.Extend(t.Context(), never), manager.ErrLost)
	}
}

func TestRedlockUndoesLateGrants(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	proxy := redistest.NewProxy(t, servers[2].Addr())
	m := open(t, manager.Config{Timeout: never}, servers[0].URL(), servers[1].URL(), proxy.URL())
	do(t, servers[2], "SCRIPT", "LOAD", scripts.Locks.Source)
	for _, server := range servers[:2] {
		do(t, server, "SET", "refused", "someone else", "PX", "3600000")
	}
	for name, attempt := range map[string]func(testing.TB, *manager.Manager, string, ...manager.Option){"refused": requireTaken, "released": requireFree} {
		late := proxy.Once(running("acquire"), redistest.HoldRequest)
		undo := proxy.Once(running("release"), redistest.Record)
		attempt(t, m, name)
		receive(t, late.Sprung())
		late.Release()
		receive(t, undo.Sprung())
		awaitKey(t, servers[2:], name, 0)
	}
}

func TestRedlockSurvivesARollingRestart(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	a, b := open(t, manager.Config{Lease: 3 * time.Second}, servers.URLs()...), open(t, manager.Config{}, servers.URLs()...)
	h := lock(t, a, "job", manager.WithFence())
	for _, server := range servers {
		awaitKey(t, servers, "job", 1)
		require.NoError(t, server.Restart())
	}
	awaitKey(t, servers, "job", 1)
	requireTaken(t, b, "job")
	require.NoError(t, h.Unlock())
	require.Greater(t, lock(t, b, "job", manager.WithFence()).Fence(), h.Fence())
}

func TestRedlockTokensRiseWhenTheFastestClockIsGone(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	m := open(t, manager.Config{}, servers.URLs()...)
	ahead := time.Now().Add(never).UnixMicro()
	do(t, servers[0], "SET", scripts.CounterKey("job"), strconv.FormatInt(ahead, 10))
	servers[2].Kill()
	first := lock(t, m, "job", manager.WithFence())
	require.Greater(t, first.Fence(), ahead)
	require.NoError(t, first.Unlock())

	servers[0].Kill()
	require.NoError(t, servers[2].Restart())
	require.Greater(t, lock(t, m, "job", manager.WithFence()).Fence(), first.Fence())
}

func TestRedlockSettlesASplitQueue(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	holder := open(t, manager.Config{}, servers.URLs()...)
	h := lock(t, holder, "job")
	awaitKey(t, servers, "job", 1)
	var waiters []<-chan attempt
	for i, server := range servers {
		m := open(t, manager.Config{Recheck: never}, servers.URLs()...)
		waiters = append(waiters, queueUp(t, m, "job"))
		for _, server := range servers {
			awaitChannels(t, server, i+1)
		}
		// Each server now has another process first.
		do(t, server, "ZADD", scripts.QueueKey("job"), "1", m.Stats().Process)
	}
	require.NoError(t, h.Unlock())
	for _, waiter := range waiters {
		require.NoError(t, granted(t, waiter).Unlock())
	}
}

func TestRedlockFindsOneServerBehindTwoAddresses(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 2)
	alias := redistest.NewProxy(t, servers[0].Addr())
	servers[1].Kill() // so the twins alone would make the majority
	m := open(t, manager.Config{}, servers[0].URL(), servers[1].URL(), alias.URL())
	_, err := m.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "URLs 1 and 3 name the same server")
}

func TestRedlockWaitsForAFarServerWhoseVoteDecides(t *testing.T) {
	t.Parallel()
	servers, m := openWithAFarServer(t, 100*time.Millisecond)
	do(t, servers[1], "SET", "job", "a stray key", "PX", "3600000")
	h := lock(t, m, "job")
	require.NoError(t, h.Extend(t.Context(), never))
	require.Zero(t, m.Stats().FailedRenewals)
}

func TestRedlockCloseLetsAReleaseReachAFarServer(t *testing.T) {
	slow(t)
	t.Parallel()
	servers, m := openWithAFarServer(t, 200*time.Millisecond)
	do(t, servers[1], "SET", "first", "a stray key", "PX", "3600000")
	unlockEach(t, lock(t, m, "first")) // needs the far server, and so measures its round trip

	h := lock(t, m, "job")
	awaitKey(t, servers, "job", 1)
	unlockEach(t, h)
	require.NoError(t, m.Close(t.Context()))
	require.Zero(t, number(t, servers[2], "EXISTS", "job"))
}

func TestRedlockCloseLetsAReleaseReachAStalledServer(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	m := warm(t, open(t, manager.Config{Timeout: patience}, servers.URLs()...))
	h := lock(t, m, "job")
	awaitKey(t, servers, "job", 1)
	servers[2].Freeze()
	require.NoError(t, h.Extend(t.Context(), never)) // the release must wait in the process for this
	unlockEach(t, h)
	time.AfterFunc(500*time.Millisecond, servers[2].Thaw) // well after it counts as stalled
	require.NoError(t, m.Close(t.Context()))
	awaitKey(t, servers, "job", 0)
}

func TestRedlockDoesNotCountARevokedShareThatAMinorityHas(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	last := redistest.NewProxy(t, servers[2].Addr())
	cutOff := func() *manager.Manager {
		return open(t, manager.Config{}, servers[0].URL(), servers[1].URL(), last.URL())
	}
	stays := open(t, manager.Config{}, servers.URLs()...)
	lock(t, cutOff(), "job", manager.WithShared())
	revoked := status(t, stays, "job").Owner
	lock(t, stays, "job", manager.WithShared())
	for _, server := range servers {
		eventually(t, "the server has both shares", func() bool { return number(t, server, "HLEN", "job") == 3 })
	}

	last.Refuse()
	removed, err := cutOff().Revoke(t.Context(), "job", revoked)
	require.NoError(t, err)
	require.True(t, removed)
	servers[0].Kill()
	eventually(t, "a majority answers", func() bool { return stays.Ping(t.Context()) == nil })
	require.Equal(t, 1, status(t, stays, "job").Sharers)
}

func TestRedlockWidensABareMajoritySoon(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	m := open(t, manager.Config{}, servers.URLs()...)
	for name, lease := range map[string]manager.Option{"fixed": manager.WithFixedLease(never), "renewed": manager.WithRenewedLease(never)} {
		// The first attempt is refused here, as if the last release were late.
		do(t, servers[2], "SET", name, "the last holder", "PX", "50")
		lock(t, m, name, lease)
		awaitKey(t, servers, name, 1)
		eventually(t, "the third server has the lock", func() bool { return number(t, servers[2], "PTTL", name) > 60_000 })
	}
}

func TestRedlockTriesThatSplitTheVoteLetOneWin(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	var zones []*manager.Manager // each is near one server
	for near := range servers {
		urls := servers.URLs()
		for i, server := range servers {
			if i != near {
				far := redistest.NewProxy(t, server.Addr())
				far.SetDelay(2 * time.Millisecond)
				urls[i] = far.URL()
			}
		}
		zones = append(zones, warm(t, open(t, manager.Config{}, urls...)))
	}
	for round := range 10 {
		var w witness
		crowd(3, 3, func(i int) {
			_ = zones[i-1].Do(t.Context(), strconv.Itoa(round), w.visit, manager.WithWait(0), manager.WithMinHold(never))
		})
		require.EqualValues(t, 1, w.entries.Load())
	}
}

func TestRedlockForgivesAStall(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	m := warm(t, open(t, manager.Config{Timeout: patience, Lease: never}, servers.URLs()...))
	var holds []*manager.Hold
	for i := range 200 {
		holds = append(holds, lock(t, m, strconv.Itoa(i)))
	}
	servers[2].Freeze()
	require.NoError(t, holds[0].Unlock())
	require.NoError(t, m.Ping(t.Context())) // waits until the server counts as stalled
	for _, h := range holds[1:] {
		require.NoError(t, h.Unlock())
	}
	servers[2].Thaw()
	awaitClean(t, servers[2], m)

	servers[2].Freeze()
	require.NoError(t, m.Ping(t.Context()))
	servers[2].Thaw()
	servers[1].Kill()
	crowd(200, 200, func(i int) { assert.NoError(t, m.Do(t.Context(), strconv.Itoa(i), nothing, manager.WithWait(0))) })
}

// The answer that ends a stall makes the server look so far away that it would
// be waited for until the Timeout.
func TestRedlockAnswersAnOperatorWhenAServerStallsAgain(t *testing.T) {
	slow(t)
	t.Parallel()
	const timeout = 4 * time.Second
	servers := startGroup(t, 3)
	m := warm(t, open(t, manager.Config{Timeout: timeout}, servers.URLs()...))
	h := lock(t, m, "job")
	awaitKey(t, servers, "job", 1)
	servers[2].Freeze()
	unlockEach(t, h)
	time.Sleep(timeout * 6 / 10)
	servers[2].Thaw()
	awaitClean(t, servers[2], m)

	servers[2].Freeze()
	defer servers[2].Thaw()
	require.NoError(t, m.Ping(t.Context()))
	h = lock(t, m, "job")
	forceUnlock(t, m, "job")
	requireOnly(t, h.Err(), manager.ErrLost)
}

func TestRedlockUnlockTellsALossFromAMixedMajority(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	slow := redistest.NewProxy(t, servers[2].Addr())
	slow.SetDelay(200 * time.Millisecond) // known to be slow, so never taken for stalled
	m := open(t, manager.Config{Timeout: patience}, servers[0].URL(), servers[1].URL(), slow.URL())
	do(t, servers[1], "SET", "job", "so that the slow server must vote", "PX", "3600000")
	h := lock(t, m, "job")
	require.NoError(t, h.Extend(t.Context(), never)) // no renewal is due after this
	do(t, servers[2], "DEL", "job")
	requireOnly(t, h.Unlock(), manager.ErrLost)
}

// Each process reaches one server first, and hears from that one last.
func TestRedlockGivesAFreeLockToOneOfSeveralTries(t *testing.T) {
	t.Parallel()
	servers := startGroup(t, 3)
	var far, near []*redistest.Trap
	var managers []*manager.Manager
	for nearest := range servers {
		var proxies []*redistest.Proxy
		var urls []string
		for _, server := range servers {
			proxy := redistest.NewProxy(t, server.Addr())
			proxies = append(proxies, proxy)
			urls = append(urls, proxy.URL())
		}
		managers = append(managers, warmEverywhere(t, open(t, manager.Config{Timeout: patience}, urls...), servers))
		for i, proxy := range proxies {
			if i == nearest {
				near = append(near, proxy.Once(acquiring("job"), redistest.HoldReply))
			} else {
				far = append(far, proxy.Once(acquiring("job"), redistest.HoldRequest))
			}
		}
	}

	var tries []<-chan attempt
	for _, m := range managers {
		tries = append(tries, goLock(t.Context(), m, "job", manager.WithWait(0)))
	}
	awaitKey(t, servers, "job", 1)
	for _, trap := range far {
		receive(t, trap.Sprung())
		trap.Release()
	}
	time.Sleep(30 * time.Millisecond) // for the refusals to be heard first. Any other order must work too.
	for _, trap := range near {
		trap.Release()
	}

	holders := 0
	for _, try := range tries {
		if err := receive(t, try).err; err == nil {
			holders++
		} else {
			requireOnly(t, err, manager.ErrNotAcquired)
		}
	}
	require.Equal(t, 1, holders)
}

func TestRedlockRestoresAKeyForAsLongAsItsHolderCountsOn(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := startGroup(t, 3)
	a := open(t, manager.Config{Lease: 3 * time.Second}, servers.URLs()...)
	holds := map[string]*manager.Hold{"written": lock(t, a, "written")}
	holds["read"] = lock(t, a, "read", manager.WithShared())
	for name, h := range holds {
		awaitKey(t, servers, name, 1)
		require.NoError(t, h.Extend(t.Context(), never))
	}
	for _, server := range servers {
		require.NoError(t, server.Restart())
		for name := range holds {
			awaitKey(t, servers, name, 1)
			require.Greater(t, number(t, server, "PTTL", name), int((never - time.Minute).Milliseconds()))
		}
	}
	for _, h := range holds {
		require.NoError(t, h.Unlock())
	}
}
