package manager_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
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

// deposit returns work that adds 1 to a balance, through a client that gives up when its context ends.
func deposit(t *testing.T, addr string) func(context.Context) error {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, DisableCache: true, AlwaysPipelining: true, PipelineMultiplex: -1})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return func(ctx context.Context) error {
		balance, err := client.Do(ctx, client.B().Get().Key("balance").Build()).AsInt64()
		if err != nil {
			return err
		}
		return client.Do(ctx, client.B().Set().Key("balance").Value(strconv.FormatInt(balance+1, 10)).Build()).Error()
	}
}

// An expiring context ends with DeadlineExceeded when the test says, so that no sleep has to be long enough.
type expiring struct{ context.Context }

func (c expiring) Value(any) any { return nil }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestDoLetsAWriteLandBeforeItUnlocks(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"hang-up", "deadline", "Close"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			server, slowLink := proxied(t)
			do(t, server, "SET", "balance", "0")
			a, b := warm(t, open(t, manager.Config{}, server.URL())), warm(t, open(t, manager.Config{}, server.URL()))
			slowDeposit, quickDeposit := deposit(t, slowLink.Addr()), deposit(t, server.Addr())
			write := slowLink.Once(redistest.Command("SET"), redistest.HoldRequest)

			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			switch how {
			case "deadline":
				ctx = expiring{ctx}
			case "Close":
				interrupt = func() { go func() { _ = a.Close(t.Context()) }() }
			}
			first, second := make(chan error, 1), make(chan error, 1)
			go func() { first <- a.Do(ctx, "account", slowDeposit) }()
			receive(t, write.Sprung())
			interrupt()
			go func() {
				second <- b.Do(t.Context(), "account", func(ctx context.Context) error {
					for range 2 {
						if err := quickDeposit(ctx); err != nil {
							return err
						}
					}
					return nil
				})
			}()
			time.Sleep(100 * time.Millisecond) // in which B gets in, if A has left
			write.Release()

			errFirst := receive(t, first)
			require.NoError(t, receive(t, second))
			eventually(t, "every write has landed", func() bool { return callsOf(t, server, "set") == 4 })
			require.Equal(t, 3, number(t, server, "GET", "balance"))
			require.NoError(t, errFirst)
		})
	}
}
