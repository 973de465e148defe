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

func TestAHoldOutlastsAServerThatAnswersLate(t *testing.T) {
	for _, late := range []time.Duration{2500 * time.Millisecond, 6 * time.Second, 13 * time.Second} {
		t.Run(late.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				m := w.open(manager.Config{})
				var holds []*manager.Hold
				for i := range 10 { // more than there are flights
					holds = append(holds, lock(t, m, strconv.Itoa(i)))
					time.Sleep(time.Second)
				}
				w.links[m].lateBy.Store(int64(late))
				time.Sleep(90 * time.Second)
				require.Zero(t, m.Stats().Lost)
				require.Positive(t, m.Stats().FailedRenewals, "an operator can see the trouble")

				w.links[m].lateBy.Store(0)
				time.Sleep(2 * late)
				for _, h := range holds {
					require.NoError(t, h.Unlock())
				}
			})
		})
	}
}

func TestNoCallerWaitsForALateRenewal(t *testing.T) {
	const timeout = 2 * time.Second
	for name, call := range map[string]func(*testing.T, *manager.Manager, *manager.Hold){
		"Extend": func(t *testing.T, _ *manager.Manager, h *manager.Hold) {
			requireOnly(t, h.Extend(t.Context(), time.Minute), manager.ErrUnavailable)
			require.NoError(t, h.Err())
		},
		"TryLock": func(t *testing.T, m *manager.Manager, _ *manager.Hold) {
			_, err := m.TryLock(t.Context(), "other")
			requireOnly(t, err, manager.ErrUnavailable)
		},
		"Unlock and Close": func(t *testing.T, m *manager.Manager, h *manager.Hold) {
			requireOnly(t, h.Unlock(), manager.ErrUnavailable)
			_ = m.Close(t.Context()) // which may report the release that it gave up
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				m := w.open(manager.Config{Lease: 3 * time.Minute, Timeout: timeout})
				h := lock(t, m, "job")
				time.Sleep(time.Minute - time.Second)
				w.cutOff(m, 10*time.Minute)
				time.Sleep(2 * time.Second) // the renewal is in the air
				require.LessOrEqual(t, timed(func() { call(t, m, h) }), 3*timeout)
			})
		})
	}
}
