package manager_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// awaitRenewal returns once Redis has seen the lock renewed.
func awaitRenewal(t *testing.T, m *manager.Manager, name string) {
	t.Helper()
	last := status(t, m, name).TTL
	eventually(t, "the lock is renewed", func() bool {
		before := last
		last = status(t, m, name).TTL
		return last > before+10*time.Millisecond
	})
}

func TestRenewalOutlastsAnOutageAndAScriptFlush(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy, a, b := faulty(t, manager.Config{Lease: 4 * time.Second})
	h := lock(t, a, "job")
	proxy.Refuse()
	do(t, server, "SCRIPT", "FLUSH")
	eventually(t, "renewals fail", func() bool { return a.Stats().FailedRenewals >= 3 })
	proxy.Heal()
	awaitRenewal(t, b, "job")
	awaitRenewal(t, b, "job")
	require.NoError(t, h.Err())
	require.NoError(t, h.Unlock())
}

func TestCutOffHolderIsToldBeforeTheNextGetsIn(t *testing.T) {
	t.Parallel()
	var log logbook
	// No call times out, so only a local timer can tell the holder.
	_, proxy, a, b := faulty(t, manager.Config{Lease: shortLease, Timeout: never, Logger: log.logger()})
	h := lock(t, a, "job")
	ctx := h.Context()
	proxy.Silence()
	lock(t, b, "job")
	requireOnly(t, h.Err(), manager.ErrLost)
	require.Equal(t, manager.ErrLost, context.Cause(ctx))

	proxy.Heal()
	awaitIdle(t, a)
	requireOnly(t, h.Unlock(), manager.ErrLost)
	requireTaken(t, a, "job")
	eventually(t, "the loss is logged", func() bool { return strings.Contains(log.String(), "lock lost") })
}

func TestTroubleWithOneNameTouchesNoOther(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Lease: 3 * time.Second}, server.URL())
	var holds []*manager.Hold
	for i := range 300 {
		holds = append(holds, lock(t, m, strconv.Itoa(i)))
	}
	do(t, server, "SET", "0", "someone's data")
	requireEnds(t, holds[0].Context(), manager.ErrLost)
	for range 3 {
		awaitRenewal(t, m, "299")
	}
	for _, h := range holds[1:] {
		require.NoError(t, h.Unlock())
	}
	awaitIdle(t, m)
	require.Equal(t, []string{"0"}, list(t, server, "KEYS", "*"))
	require.Equal(t, -1, number(t, server, "PTTL", "0"))
}

func TestFailedExtendLeavesTheHoldAsItWas(t *testing.T) {
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: 500 * time.Millisecond})
	h := lock(t, a, "job", manager.WithFixedLease(time.Minute))
	proxy.Refuse()
	requireOnly(t, h.Extend(t.Context(), never), manager.ErrUnavailable)
	require.NoError(t, h.Err())
	proxy.Heal()
	eventually(t, "the last refused dial is over", func() bool { return a.Ping(t.Context()) == nil })
	require.NoError(t, h.Extend(t.Context(), never))
}

func TestCloseDoesNotHangOnAnOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	_, proxy, a, _ := faulty(t, manager.Config{Timeout: 500 * time.Millisecond})
	h := lock(t, a, "job", manager.WithFixedLease(never))
	proxy.Silence()
	waiter := goLock(t.Context(), a, "other")
	requireOnly(t, h.Unlock(), manager.ErrUnavailable)
	closed := make(chan error)
	go func() { closed <- a.Close(context.Background()) }()
	requireOnly(t, receive(t, waiter).err, manager.ErrClosed)
	require.NoError(t, receive(t, closed))
}

func TestExtendThatMeetsUnlockIsNoLoss(t *testing.T) {
	slow(t)
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	for range 500 {
		h, extended := lock(t, m, "job"), make(chan error)
		go func() { extended <- h.Extend(t.Context(), never) }()
		require.NoError(t, h.Unlock())
		require.NotErrorIs(t, receive(t, extended), manager.ErrLost)
	}
}
