package manager_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// running matches a script call that carries an operation.
func running(op string) func([]string) bool {
	return func(args []string) bool {
		return args[0] == "EVALSHA" && strings.Contains(strings.Join(args, " "), `"op":"`+op+`"`)
	}
}

// faulty returns a manager behind a proxy, and another with a healthy link.
func faulty(t *testing.T, cfg manager.Config) (server *redistest.Server, proxy *redistest.Proxy, a, b *manager.Manager) {
	t.Helper()
	server, proxy = proxied(t)
	return server, proxy, warm(t, open(t, cfg, proxy.URL())), open(t, cfg, server.URL())
}

func TestAcquireWhoseReplyIsLost(t *testing.T) {
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Recheck: never})

	trap := proxy.Once(running("acquire"), redistest.DropReply)
	h := lock(t, a, "job")
	receive(t, trap.Sprung())
	require.NoError(t, h.Unlock())
	requireFree(t, b, "job") // it counted once, and did not block on itself

	for range 2 { // the first copy, and the one that is sent again
		proxy.Once(running("acquire"), redistest.DropReply)
	}
	_, err := a.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	awaitClean(t, server, a)
}

func TestGrantAfterTheCallerLeftIsUndone(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{})
	for _, fault := range []redistest.Fault{redistest.HoldReply, redistest.HoldRequest} {
		trap := proxy.Once(running("acquire"), fault)
		ctx, cancel := context.WithCancel(t.Context())
		caller := goLock(ctx, a, "job")
		receive(t, trap.Sprung())
		cancel()
		requireOnly(t, receive(t, caller).err, context.Canceled)
		trap.Release()
		awaitClean(t, server, a)
	}
}

func TestFrozenServerIsNotCalledBusy(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := warm(t, open(t, manager.Config{Timeout: never}, server.URL())) // so only the budget can end a wait
	server.Freeze()
	var callers []<-chan attempt
	for _, m := range []*manager.Manager{m, m, m, open(t, manager.Config{Timeout: never}, server.URL())} {
		callers = append(callers, goLock(t.Context(), m, "job", manager.WithWait(200*time.Millisecond)))
	}
	for _, caller := range callers {
		err := receive(t, caller).err
		requireOnly(t, err, manager.ErrUnavailable)
		require.NotErrorIs(t, err, context.DeadlineExceeded, "its context is alive")
		require.ErrorContains(t, err, "200ms")
	}
	server.Thaw()
	awaitClean(t, server, m)
}

func TestUnlockWhileRedisIsAwayIsRetried(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Recheck: never, Timeout: time.Second})
	for _, outage := range []func(){proxy.Refuse, proxy.Silence} {
		h := lock(t, a, "job")
		waiter := queueUp(t, b, "job")
		outage()
		requireOnly(t, h.Unlock(), manager.ErrUnavailable)
		proxy.Heal()
		require.NoError(t, granted(t, waiter).Unlock())
	}
	require.NoError(t, a.Do(t.Context(), "job", func(context.Context) error {
		proxy.Refuse()
		return nil
	}), "the work was done under the lock")
	proxy.Heal()
	awaitClean(t, server, a, b)
}

func TestReleaseThatIsRepeatedIsNoLoss(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{})
	for _, fault := range []redistest.Fault{redistest.DropReply, redistest.DropRequest} {
		h := lock(t, a, "job")
		trap := proxy.Once(running("release"), fault)
		require.NoError(t, h.Unlock())
		receive(t, trap.Sprung())
		requireFree(t, b, "job")
	}
	require.Zero(t, a.Stats().Lost)
}

func TestLateCopiesLeaveALaterHoldAlone(t *testing.T) {
	t.Parallel()
	_, proxy, a, b := faulty(t, manager.Config{})
	var copies []*redistest.Trap
	for _, op := range []string{"acquire", "renew", "remove", "release"} {
		copies = append(copies, proxy.Once(running(op), redistest.Record))
	}
	require.NoError(t, lock(t, a, "job", manager.WithFixedLease(time.Second)).Extend(t.Context(), 2*time.Second))
	_, err := a.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	awaitIdle(t, a)

	for _, m := range []*manager.Manager{a, b} {
		h := lock(t, m, "job", manager.WithFixedLease(never))
		owner := status(t, b, "job").Owner
		for _, late := range copies {
			require.NoError(t, late.Replay())
			after := status(t, b, "job")
			require.Equal(t, owner, after.Owner)
			require.Greater(t, after.TTL, never/2)
		}
		require.NoError(t, h.Unlock())
	}
}

func TestGrantSlowerThanItsLeaseIsNoGrant(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{})
	proxy.SetDelay(25 * time.Millisecond)
	requireFree(t, a, "job") // slow is not failed
	_, err := a.TryLock(t.Context(), "job", manager.WithFixedLease(20*time.Millisecond))
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "used up the lease")
	awaitClean(t, server, a)
}

func TestGrantsSlowerThanTheirLeaseAreRetriedUntilTheWaitEnds(t *testing.T) {
	t.Parallel()
	const lease, wait = 100 * time.Millisecond, time.Second
	server, proxy, a, _ := faulty(t, manager.Config{})
	proxy.SetDelay(lease / 2)
	began := time.Now()
	_, err := a.Lock(t.Context(), "job", manager.WithFixedLease(lease), manager.WithWait(wait))
	require.GreaterOrEqual(t, time.Since(began), wait)
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "used up the lease")
	awaitClean(t, server, a)
}

func TestPingDoesNotWaitForAnotherCallersDial(t *testing.T) {
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: never})
	proxy.Refuse() // first, or it might cut the very dial that the trap has caught
	trap := proxy.Once(redistest.Command("HELLO"), redistest.HoldRequest)
	defer trap.Release()
	proxy.Heal()
	goLock(t.Context(), a, "job")
	receive(t, trap.Sprung())

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	pinged := make(chan error, 1)
	go func() { pinged <- a.Ping(ctx) }()
	require.ErrorIs(t, receive(t, pinged), context.DeadlineExceeded)
}

func TestAResentReleaseWhoseMinimumHoldHasLapsedIsNoLoss(t *testing.T) {
	t.Parallel()
	server, proxy, a, _ := faulty(t, manager.Config{Timeout: patience})
	h := lock(t, a, "job", manager.WithMinHold(never))
	trap := proxy.Once(running("release"), redistest.HoldReply)
	unlocked := make(chan error, 1)
	go func() { unlocked <- h.Unlock() }()
	receive(t, trap.Sprung())
	eventually(t, "the first copy has run", func() bool { return strings.HasSuffix(list(t, server, "HKEYS", "job")[0], "/min-hold") })
	do(t, server, "DEL", "job") // as if it had lapsed
	proxy.Cut()
	require.NoError(t, receive(t, unlocked))
	require.Zero(t, a.Stats().Lost)
}
