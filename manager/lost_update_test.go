package manager_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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
