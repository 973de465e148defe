package manager_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

var errHungUp = errors.New("the client hung up")

// inGrace runs a test on a virtual clock, with a caller that can hang up.
func inGrace(t *testing.T, cfg manager.Config, f func(t *testing.T, s graceStage)) {
	synctest.Test(t, func(t *testing.T) {
		server := managertest.NewServer(t)
		cfg.Logger = new(logbook).logger()
		caller, cancel := context.WithCancelCause(t.Context())
		f(t, graceStage{server.Manager(cfg), server, caller, func() { cancel(errHungUp) }})
	})
}

type graceStage struct {
	*manager.Manager
	server *managertest.Server
	caller context.Context
	hangUp func()
}

// lasts returns how much longer ctx lasts.
func lasts(ctx context.Context) time.Duration { return timed(func() { <-ctx.Done() }) }

func TestTheGraceLastsAsItsLimitsSay(t *testing.T) {
	for name, c := range map[string]struct {
		cfg    manager.Config
		option manager.Option
		want   time.Duration
	}{
		"by default":      {want: time.Second},
		"as it is set":    {cfg: manager.Config{Grace: 5 * time.Second}, want: 5 * time.Second},
		"turned off":      {cfg: manager.Config{Grace: -1}},
		"a short lease":   {cfg: manager.Config{Lease: 600 * time.Millisecond}, want: 300 * time.Millisecond},
		"a fixed lease":   {option: manager.WithFixedLease(100 * time.Millisecond), want: 50 * time.Millisecond},
		"a read lock":     {option: manager.WithShared()},
		"a limited hold ": {option: manager.WithLimit(2)},
	} {
		inGrace(t, c.cfg, func(t *testing.T, s graceStage) {
			require.NoError(t, s.Do(s.caller, "job", func(ctx context.Context) error {
				s.hangUp()
				require.Equal(t, c.want, lasts(ctx), name)
				require.Equal(t, context.Canceled, ctx.Err())
				require.Equal(t, errHungUp, context.Cause(ctx))
				return nil
			}, c.option))
		})
	}
}

func TestAfterTheGraceACancellationGetsThroughAtOnce(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		require.NoError(t, s.Do(s.caller, "job", func(ctx context.Context) error {
			require.NoError(t, ctx.Err())
			time.Sleep(time.Second)
			s.hangUp()
			require.Equal(t, context.Canceled, ctx.Err())
			return nil
		}))
	})
}

func TestADeadlineWithinTheGraceIsPutOffAndKeepsItsError(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		began := time.Now()
		caller, cancel := context.WithTimeoutCause(s.caller, 10*time.Millisecond, errHungUp)
		defer cancel()
		require.NoError(t, s.Do(caller, "job", func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			require.Equal(t, time.Second, deadline.Sub(began))
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			require.Equal(t, time.Second, lasts(child))
			for _, ended := range []context.Context{ctx, child} {
				require.Equal(t, context.DeadlineExceeded, ended.Err())
				require.Equal(t, errHungUp, context.Cause(ended))
			}
			return nil
		}))
	})
}

func TestCloseLeavesWorkHalfOfItsTime(t *testing.T) {
	for limit, want := range map[time.Duration]time.Duration{never: time.Second, 400 * time.Millisecond: 200 * time.Millisecond, 0: 0} {
		inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
			closing, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			closed := make(chan error, 1)
			require.NoError(t, s.Do(s.caller, "job", func(ctx context.Context) error {
				go func() { closed <- s.Close(closing) }()
				require.Equal(t, want, lasts(ctx))
				require.Equal(t, manager.ErrClosed, context.Cause(ctx))
				synctest.Wait()
				return nil
			}))
			require.Equal(t, limit == 0, <-closed != nil)
		})
	}
}

func TestLockHasNoGrace(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		h, err := s.Lock(s.caller, "job")
		require.NoError(t, err)
		s.hangUp()
		require.Equal(t, errHungUp, context.Cause(h.Context()))
	})
}

func TestANestedDoHasAGraceOfItsOwn(t *testing.T) {
	for _, inner := range []string{"job", "other"} {
		inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
			require.NoError(t, s.Do(s.caller, "job", func(ctx context.Context) error {
				time.Sleep(time.Minute)
				return s.Do(ctx, inner, func(ctx context.Context) error {
					s.hangUp()
					require.Equal(t, time.Second, lasts(ctx))
					require.Equal(t, errHungUp, context.Cause(ctx))
					return nil
				})
			}))
		})
	}
}

func TestAGraceThatBeginsLateInAFixedLeaseEndsWithinIt(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		h, err := s.Lock(s.caller, "job", manager.WithFixedLease(10*time.Second))
		require.NoError(t, err)
		time.Sleep(9500 * time.Millisecond)
		require.NoError(t, s.Do(h.Context(), "job", func(ctx context.Context) error {
			s.hangUp()
			require.Equal(t, 199*time.Millisecond, lasts(ctx), "half of what is left")
			return h.Err()
		}))
	})
}

// Each kind of outer hold ends in each way, under three calls of Do that are in their grace.
func TestTheEndOfAnOuterHoldGetsThroughEveryGraceAtOnce(t *testing.T) {
	outers := map[string]func(graceStage) (*manager.Hold, error){
		"Lock":    func(s graceStage) (*manager.Hold, error) { return s.Lock(s.caller, "outer") },
		"LockAll": func(s graceStage) (*manager.Hold, error) { return s.LockAll(s.caller, []string{"outer", "second"}) },
		"a re-entry": func(s graceStage) (*manager.Hold, error) {
			h, _ := s.Lock(s.caller, "outer")
			return s.Lock(h.Context(), "outer")
		},
	}
	before := map[string]func(graceStage){
		"nothing":   func(graceStage) {},
		"a hang-up": func(s graceStage) { s.hangUp() },
		"Close":     func(s graceStage) { go func() { _ = s.Close(context.Background()) }() },
	}
	for kind, take := range outers {
		for earlier, happen := range before {
			for _, cause := range []error{manager.ErrLost, manager.ErrReleased} {
				inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
					outer, err := take(s)
					require.NoError(t, err)
					work := func(ctx context.Context) error {
						child, cancel := context.WithCancel(ctx)
						defer cancel()
						happen(s)
						synctest.Wait()
						require.NoError(t, child.Err())
						if errors.Is(cause, manager.ErrLost) {
							s.server.Lose("outer")
						} else {
							require.NoError(t, outer.Unlock())
						}
						require.Equal(t, cause, context.Cause(child), "%s, after %s", kind, earlier)
						return nil
					}
					for _, name := range []string{"c", "b", "a"} {
						inner := work
						work = func(ctx context.Context) error { return s.Do(ctx, name, inner) }
					}
					require.NoError(t, work(outer.Context()))
				})
			}
		}
	}
}

func TestAContextFirstUsedAfterAnOuterLossHasEnded(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		outer, err := s.Lock(s.caller, "outer")
		require.NoError(t, err)
		require.NoError(t, s.Do(outer.Context(), "job", func(ctx context.Context) error {
			s.hangUp()
			s.server.Lose("outer")
			require.Equal(t, manager.ErrLost, context.Cause(ctx))
			return nil
		}))
	})
}

func TestWorkThatIsCutOffFromAnOuterHoldKeepsItsGrace(t *testing.T) {
	inGrace(t, manager.Config{}, func(t *testing.T, s graceStage) {
		outer, err := s.Lock(s.caller, "outer")
		require.NoError(t, err)
		beside, cancel := context.WithCancel(context.WithoutCancel(outer.Context()))
		require.NoError(t, s.Do(beside, "job", func(ctx context.Context) error {
			require.NoError(t, ctx.Err())
			require.NoError(t, outer.Unlock())
			cancel()
			require.Equal(t, time.Second, lasts(ctx))
			return nil
		}))
	})
}

func TestATransferFromDoHasTheGrace(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		m := w.open(manager.Config{})
		caller, cancel := context.WithTimeout(t.Context(), roundTrip*3/2) // it ends during the transfer
		defer cancel()
		var ticket string
		require.NoError(t, m.Do(caller, "job", func(ctx context.Context) (err error) {
			ticket, err = manager.FromContext(ctx, "job").Transfer(ctx, time.Minute)
			return err
		}))
		require.Error(t, caller.Err())
		_, err := m.Resume(t.Context(), "job", ticket)
		require.NoError(t, err)
	})
}

// With a grace that would outlast the test, only the end of a hold can end these functions.
func TestALossReachesAFunctionInItsGrace(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m, operator := open(t, manager.Config{Grace: never, Lease: 10 * never}, server.URL()), open(t, manager.Config{}, server.URL())
	for name, end := range map[string]func(h *manager.Hold){
		"deleted": func(h *manager.Hold) {
			do(t, server, "DEL", h.Name())
			assert.ErrorIs(t, h.Extend(t.Context(), never), manager.ErrLost)
		},
		"broken":       func(h *manager.Hold) { forceUnlock(t, operator, h.Name()) },
		"outer broken": func(*manager.Hold) { forceUnlock(t, operator, "outer") },
	} {
		caller, hangUp := context.WithCancel(t.Context())
		err := m.Do(caller, "outer", func(ctx context.Context) error {
			return m.Do(ctx, name, func(ctx context.Context) error {
				hangUp()
				require.NoError(t, ctx.Err())
				end(manager.FromContext(ctx, name))
				requireEnds(t, ctx, manager.ErrLost)
				return nil
			})
		})
		require.ErrorIs(t, err, manager.ErrLost, name)
	}
}
