package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

func errorOf[T any](_ T, err error) error { return err }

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
