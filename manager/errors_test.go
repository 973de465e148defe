package manager_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestTheEndOfAnotherHoldIsNoNewsOfThisLock(t *testing.T) {
	t.Parallel()
	url := redistest.NewServer(t).URL()
	for cause, end := range map[error]func(*manager.Manager, *manager.Hold){
		manager.ErrLost:     func(m *manager.Manager, _ *manager.Hold) { forceUnlock(t, m, "other") },
		manager.ErrReleased: func(_ *manager.Manager, h *manager.Hold) { unlockEach(t, h) },
		manager.ErrClosed:   func(m *manager.Manager, _ *manager.Hold) { crash(t, m) },
	} {
		cfg := manager.Config{Prefix: cause.Error()}
		m, other := open(t, cfg, url), open(t, cfg, url)
		ticket, err := lock(t, m, "job").Transfer(t.Context(), time.Minute)
		require.NoError(t, err)
		healthy, outer := lock(t, m, "healthy"), lock(t, other, "other")
		ctx := outer.Context()
		waiter := goLock(ctx, m, "healthy")
		eventually(t, "the caller queues", func() bool { return m.Stats().Waiters == 1 })
		end(other, outer)
		requireEnds(t, ctx, cause)

		failures := map[string]error{"a wait": receive(t, waiter).err}
		_, failures["Resume"] = m.Resume(ctx, "job", ticket)
		_, failures["Lock"] = m.Lock(ctx, "free")
		_, failures["LockAll"] = m.LockAll(ctx, []string{"a", "b"})
		_, failures["Status"] = m.Status(ctx, "job")
		_, failures["Transfer"] = healthy.Transfer(ctx, time.Minute)
		failures["Extend"] = healthy.Extend(ctx, never)
		for call, err := range failures {
			require.ErrorIs(t, err, context.Canceled, call)
			require.NotErrorIs(t, err, cause, call)
			require.ErrorContains(t, err, cause.Error(), call)
		}

		resumed, err := m.Resume(t.Context(), "job", ticket)
		require.NoError(t, err)
		unlockEach(t, resumed, healthy)
	}
}

// requireAllInvalid calls each method of m that takes a context.
func requireAllInvalid(t *testing.T, ctx context.Context, m *manager.Manager, want string) {
	t.Helper()
	for _, err := range []error{
		m.Do(ctx, "job", nothing),
		errorOf(m.Lock(ctx, "job")),
		errorOf(m.TryLock(ctx, "job")),
		errorOf(m.LockAll(ctx, []string{"x", "y"})),
		m.Locker().Lock(ctx, "job"),
		errorOf(m.Locker().TryLock(ctx, "job")),
		errorOf(m.Status(ctx, "job")),
		errorOf(m.ForceUnlock(ctx, "job")),
		errorOf(m.Revoke(ctx, "job", "owner")),
		errorOf(m.Resume(ctx, "job", "ticket")),
		listError(ctx, m),
		m.Ping(ctx),
		m.Close(ctx),
	} {
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func TestNilContextIsInvalid(t *testing.T) {
	var none context.Context
	m := managertest.NewServer(t).Manager(manager.Config{})
	requireAllInvalid(t, none, m, "the context is nil")
	for _, h := range []*manager.Hold{lock(t, m, "job"), granted(t, goLockAll(t.Context(), m, []string{"x", "y"}))} {
		requireOnly(t, h.Extend(none, time.Minute), manager.ErrInvalid)
		requireOnly(t, errorOf(h.Transfer(none, time.Minute)), manager.ErrInvalid)
		require.NoError(t, h.Unlock())
	}
	require.Nil(t, manager.FromContext(none, "job"))
	require.NoError(t, manager.Detach(none).Err())
}

func TestNilOrZeroManagerIsInvalid(t *testing.T) {
	for _, m := range []*manager.Manager{nil, {}} {
		requireAllInvalid(t, t.Context(), m, "the Manager is nil")
		require.Zero(t, m.Stats())
	}
}

func TestNilOrZeroHoldIsInvalid(t *testing.T) {
	for _, h := range []*manager.Hold{nil, {}} {
		for _, err := range []error{h.Unlock(), h.Err(), h.Extend(t.Context(), time.Minute), errorOf(h.Transfer(t.Context(), time.Minute))} {
			requireOnly(t, err, manager.ErrInvalid)
		}
		require.Zero(t, h.Fence())
		require.Zero(t, h.Deadline())
		require.False(t, closed(h.Wanted()))
		require.ErrorIs(t, context.Cause(h.Context()), manager.ErrInvalid, "no work may start under it")
	}
}

func TestNilOrZeroLockerIsInvalid(t *testing.T) {
	for _, l := range []*manager.Locker{nil, {}} {
		for _, err := range []error{l.Lock(t.Context(), "job"), errorOf(l.TryLock(t.Context(), "job")), l.Unlock(t.Context(), "job")} {
			requireOnly(t, err, manager.ErrInvalid)
		}
		require.Nil(t, l.Hold("job"))
	}
}

func TestBadCallsNeverReachRedis(t *testing.T) {
	server := miniredis.RunT(t)
	m, ctx := open(t, manager.Config{}, server.Addr()), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 300)
	}
	for name, want := range map[string]string{"": "empty", strings.Repeat("n", 4097): "is 4097; the maximum is 4096"} {
		refused(m.Do(ctx, name, nothing), want)
		_, err := m.LockAll(ctx, []string{"fine", name})
		refused(err, want)
		_, err = m.Status(ctx, name)
		refused(err, want)
		_, err = m.ForceUnlock(ctx, name)
		refused(err, want)
	}
	senseless := []time.Duration{0, -1, 500 * time.Microsecond, math.MaxInt64}
	for _, d := range senseless {
		refused(m.Do(ctx, "job", nothing, manager.WithFixedLease(d)), "the lease is")
		refused(m.Do(ctx, "job", nothing, manager.WithRenewedLease(d)), "the lease is")
	}
	refused(m.Do(ctx, "job", nothing, manager.WithMinHold(-time.Second)), "the minimum hold is")
	refused(m.Do(ctx, "job", nil), "fn is nil")
	_, err := m.LockAll(ctx, nil)
	refused(err, "the number of names is 0")
	require.Zero(t, server.TotalConnectionCount())

	h := lock(t, m, "job", nil, manager.WithWait(math.MaxInt64-1))
	for _, d := range senseless {
		refused(h.Extend(ctx, d), "the lease is")
	}
	require.NoError(t, h.Unlock())
}
