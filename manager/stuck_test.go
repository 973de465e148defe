package manager_test

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
)

func TestForgottenUnlockIsLoggedOnceAndKept(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		request, end := context.WithCancel(t.Context())
		h, _ := m.Lock(request, "job", manager.WithNote("order\n42"))
		site := lineAbove()
		require.Empty(t, m.warningsAfter(3*time.Minute))
		end()
		m.requireOneWarning(t, "level=WARN", "not unlocked", "name=job", `note="order\n42"`, `caller="`+site)
		require.Regexp(t, "^"+regexp.QuoteMeta(site+" < "), m.Stats().OldestHolds[0].Caller)
		unlockEach(t, h)
	})
}

func TestForgottenReaderBesideAnOlderOneIsLogged(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		lock(t, m.Manager, "job", manager.WithShared())
		request, end := context.WithCancel(t.Context())
		_, _ = m.TryLock(request, "job", manager.WithShared())
		site := lineAbove()
		end()
		m.requireOneWarning(t, site)
	})
}

func TestForgottenLockAllIsLoggedOnce(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		request, end := context.WithCancel(t.Context())
		_, _ = m.LockAll(request, []string{"a", "b", "c"})
		site := lineAbove()
		end()
		m.requireOneWarning(t, site)
	})
}

func TestForgottenReentryIsLogged(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		require.NoError(t, m.Do(t.Context(), "job", func(ctx context.Context) error {
			_, err := m.Lock(ctx, "job")
			return err
		}))
		m.requireOneWarning(t, "name=job", "re-entered")
	})
}

func TestCallThatWaitsForItselfIsLoggedOnce(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		_, _ = m.LockAny(t.Context(), []string{"job"}, manager.WithNote("outer"))
		site := lineAbove()
		require.Empty(t, m.warningsAfter(3*time.Minute))
		go func() { _ = m.Do(t.Context(), "job", nothing) }()
		waiter := lineAbove()
		m.requireOneWarning(t, "has waited", "name=job", "note=outer", `caller="`+site, "waiter="+waiter)
	})
}

func TestReentryThatWaitsForItselfIsLogged(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		outer := lock(t, m.Manager, "job").Context()
		granted(t, goLock(outer, m.Manager, "job"))
		goLock(outer, m.Manager, "job")
		m.requireOneWarning(t, "has waited", "name=job")
	})
}

func TestForgottenDetachedHoldLeadsPastItsAdapterWhenAnotherProcessWaits(t *testing.T) {
	t.Parallel()
	detach := manager.WithDetached()
	for name, adapter := range map[string]func(context.Context, *manager.Manager) error{
		"Locker":  func(ctx context.Context, m *manager.Manager) error { return m.Locker().Lock(ctx, "job") },
		"its try": func(ctx context.Context, m *manager.Manager) error { return errorOf(m.Locker().TryLock(ctx, "job")) },
		"Lock":    func(ctx context.Context, m *manager.Manager) error { return errorOf(m.Lock(ctx, "job", detach)) },
		"LockAll": func(ctx context.Context, m *manager.Manager) error {
			return errorOf(m.LockAll(ctx, []string{"job", "other"}, detach))
		},
		"LockAny": func(ctx context.Context, m *manager.Manager) error {
			return errorOf(m.LockAny(ctx, []string{"job"}, detach))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
				require.NoError(t, adapter(t.Context(), m.Manager))
				site := " < " + lineAbove()
				require.Contains(t, m.Stats().OldestHolds[0].Caller, site)
				require.Empty(t, m.warningsAfter(3*time.Minute))

				goLock(t.Context(), m.server.Manager(manager.Config{Recheck: 20 * time.Second}), "job")
				m.requireOneWarning(t, "detached hold is not unlocked", "name=job", site)
			})
		})
	}
}

func TestHealthyLongHoldsAreNotLogged(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		request, end := context.WithCancel(t.Context())
		for _, opt := range []manager.Option{manager.WithDetached(), manager.WithFixedLease(30 * time.Second)} {
			granted(t, goLock(request, m.Manager, fmt.Sprintf("%p", opt), opt))
		}
		_, err := granted(t, goLock(request, m.Manager, "transferred")).Transfer(t.Context(), never)
		require.NoError(t, err)
		writer := granted(t, goLock(request, m.Manager, "downgraded"))
		granted(t, goLock(context.WithoutCancel(writer.Context()), m.Manager, "downgraded", manager.WithShared()))
		unlockEach(t, writer)
		end()

		lock(t, m.Manager, "leader")
		rival := m.server.Manager(manager.Config{Logger: m.log.logger(), Recheck: 20 * time.Second})
		goLock(t.Context(), rival, "leader")
		for range 2 {
			goLockAny(t.Context(), rival, []string{"leader"})
		}
		go crowd(10, 10, func(int) { // a long queue that moves
			_ = m.Do(t.Context(), "busy", func(context.Context) error { time.Sleep(20 * time.Second); return nil })
		})
		for range 10 { // callers that each wait a little
			_, err := m.Lock(t.Context(), "leader", manager.WithWait(30*time.Second))
			requireOnly(t, err, manager.ErrNotAcquired)
		}
		require.Empty(t, m.warningsAfter(0))
	})
}

func TestLongHoldSetsTheTimeOrTurnsTheWarningOff(t *testing.T) {
	t.Parallel()
	for longHold, want := range map[time.Duration]int{time.Second: 1, -1: 0} {
		t.Run(longHold.String(), func(t *testing.T) {
			withLog(t, manager.Config{LongHold: longHold}, func(t *testing.T, m *logged) {
				lock(t, m.Manager, "job")
				goLock(t.Context(), m.Manager, "job")
				require.Len(t, m.warningsAfter(1200*time.Millisecond), want)
				require.Len(t, m.warningsAfter(2*time.Minute), want)
			})
		})
	}
	_, err := manager.Open("localhost:1", manager.Config{LongHold: 60})
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "Config.LongHold")
}

func TestHoldsThatAreOverAreLetGo(t *testing.T) {
	slow(t)
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		take := func(name string, unlock bool) weak.Pointer[manager.Hold] {
			h := lock(t, m.Manager, name, manager.WithFixedLease(time.Second))
			if unlock {
				unlockEach(t, h)
			}
			return weak.Make(h)
		}
		holds := []weak.Pointer[manager.Hold]{take("unlocked", true), take("left to expire", false)}
		time.Sleep(10 * time.Second)
		requireFree(t, m.Manager, "another")
		runtime.GC()
		runtime.GC()
		for _, h := range holds {
			require.True(t, h.Value() == nil)
		}
	})
}

func TestWaitForAPoolBehindAnotherProcessIsLogged(t *testing.T) {
	withLog(t, manager.Config{}, func(t *testing.T, m *logged) {
		names := []string{"job"}
		lockAny(t, m.Manager, names)
		goLockAny(t.Context(), m.server.Manager(manager.Config{Recheck: 20 * time.Second}), names)
		time.Sleep(time.Second)
		goLockAny(t.Context(), m.Manager, names)
		m.requireOneWarning(t, "has waited", "name=job ")
	})
}
