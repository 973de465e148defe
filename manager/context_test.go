package manager_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// Do makes its context on first use, which may be before, during or after each ending.
func TestContextOfDoEndsAlikeWheneverItIsFirstUsed(t *testing.T) {
	gaveUp := errors.New("the caller gave up")
	type stage struct {
		*manager.Manager
		server *managertest.Server
		cancel context.CancelCauseFunc
	}
	for cause, end := range map[error]func(stage){
		manager.ErrReleased: func(stage) {},
		manager.ErrLost:     func(s stage) { s.server.Lose("job") },
		manager.ErrClosed:   func(s stage) { go func() { _ = s.Close(context.Background()) }(); synctest.Wait() },
		gaveUp:              func(s stage) { s.cancel(gaveUp) },
	} {
		for _, firstUse := range []string{"before", "after", "after Do"} {
			synctest.Test(t, func(t *testing.T) {
				srv := managertest.NewServer(t)
				m := srv.Manager(manager.Config{})
				caller, cancel := context.WithCancelCause(t.Context())
				var given, derived context.Context
				useIf := func(now string) {
					if now == firstUse {
						var stop context.CancelFunc
						derived, stop = context.WithTimeout(given, never)
						t.Cleanup(stop)
					}
				}
				_ = m.Do(caller, "job", func(ctx context.Context) error {
					given = ctx
					useIf("before")
					end(stage{m, srv, cancel})
					time.Sleep(time.Second) // the grace
					synctest.Wait()
					useIf("after")
					return nil
				})
				cancel(errors.New("too late to count"))
				useIf("after Do")
				for _, ctx := range []context.Context{derived, given} {
					require.Equal(t, cause, context.Cause(ctx), "first used %s", firstUse)
					require.Equal(t, context.Canceled, ctx.Err())
				}
			})
		}
	}
}

func TestContextOfDoIsTheHoldsAndTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		m, began := managertest.NewServer(t).Manager(manager.Config{}), time.Now()
		caller, cancel := context.WithTimeout(context.WithValue(t.Context(), key{}, "kept"), never)
		defer cancel()
		requireOnly(t, m.Do(caller, "job", func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			require.Equal(t, began.Add(never), deadline)
			crowd(8, 8, func(int) { assert.Equal(t, "kept", ctx.Value(key{})) })
			require.Same(t, ctx, manager.FromContext(ctx, "job").Context())
			require.Contains(t, fmt.Sprint(ctx), `"job"`)
			<-ctx.Done()
			require.InDelta(t, 9.9, time.Since(began).Seconds(), 0.01)
			return nil
		}, manager.WithFixedLease(10*time.Second)), manager.ErrLost)
	})
}
