package manager_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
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
