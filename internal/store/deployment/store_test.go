package deployment_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/deployment"
	"github.com/actorlock/actorlock/internal/store/link"
	"github.com/actorlock/actorlock/internal/store/quorum"
	"github.com/actorlock/actorlock/scripts"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const process = scripts.OwnerPrefix + "test"

func config() link.Config {
	return link.Config{Process: process, Timeout: time.Minute, KeepAlive: time.Minute, Logger: slog.Default()}
}

// open returns a store on one deployment, or on a quorum of several.
func open(t *testing.T, cfg link.Config, urls ...string) (s store.Store) {
	t.Helper()
	var err error
	if len(urls) == 1 {
		s, err = deployment.Open(urls[0], cfg)
	} else {
		s, err = quorum.Open(urls, 0, cfg)
	}
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func startGroup(t *testing.T, n int) redistest.Group {
	t.Helper()
	return redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(n) })
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(15 * time.Second):
		require.FailNow(t, "nothing came in time")
	}
	return v
}

type outcomes chan store.Outcome

func (c outcomes) Receive(reply store.Reply, _ error) { c <- reply.Outcome }

func take(t *testing.T, s store.Store, serial int64, keys ...string) {
	t.Helper()
	answers := make(outcomes, len(keys))
	for _, key := range keys {
		want := store.Want{Stake: store.Stake{TTL: time.Hour}}
		s.Submit(&store.Request{Op: store.Acquire, Key: key, Serial: serial, Want: want, Note: "why"}, store.Arriving, answers)
	}
	for range keys {
		require.Equal(t, store.Done, receive(t, answers))
	}
}

func listed(t *testing.T, s store.Store, prefix string) (keys []string) {
	t.Helper()
	for status, err := range s.List(t.Context(), prefix) {
		require.NoError(t, err)
		require.Equal(t, store.Owner(process, 1), status.Owner)
		require.Equal(t, "why", status.Note)
		require.Positive(t, status.TTL)
		keys = append(keys, status.Key)
	}
	return keys
}

// testList takes n locks, and a few whose names look like patterns.
func testList(t *testing.T, s store.Store, n int) {
	t.Helper()
	var keys []string
	for i := range n {
		keys = append(keys, "job:"+strconv.Itoa(i))
	}
	patterns := []string{"j*b", "j?b", "j[o]b", `j\ob`}
	take(t, s, 1, append(patterns, keys...)...)
	found := listed(t, s, "job:")
	require.Len(t, found, n)
	for _, key := range keys[:10] {
		require.Contains(t, found, key)
	}
	for _, key := range patterns {
		require.Equal(t, []string{key}, listed(t, s, key))
	}
	for _, err := range s.List(t.Context(), "") {
		require.NoError(t, err)
		break // the runtime panics if List goes on
	}
}

func TestList(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	single := config()
	single.ClientOption = func(opt *rueidis.ClientOption) { opt.ForceSingleClient = true }
	t.Run("among other keys", func(t *testing.T) {
		server := redistest.NewServer(t)
		require.NoError(t, server.Do("SET", "job:string", "x", "EX", "3600").Error())
		require.NoError(t, server.Do("HSET", "job:hash", "field", "1").Error())
		require.NoError(t, server.Do("EXPIRE", "job:hash", "3600").Error())
		testList(t, open(t, config(), server.URL()), 3000)
	})
	t.Run("miniredis", func(t *testing.T) {
		testList(t, open(t, single, "redis://"+miniredis.RunT(t).Addr()), 200)
	})
	t.Run("a front that answers CROSSSLOT", func(t *testing.T) {
		testList(t, open(t, single, redistest.Must(t, redistest.StartOneNodeCluster).URL()), 200)
	})
	t.Run("a Cluster", func(t *testing.T) {
		testList(t, open(t, config(), redistest.Must(t, redistest.StartOneNodeCluster).URL()), 200)
	})
	t.Run("Redlock with a frozen server", func(t *testing.T) {
		servers := startGroup(t, 3)
		servers[1].Freeze()
		defer servers[1].Kill()
		testList(t, open(t, config(), servers.URLs()...), 3000)
	})
}

func TestListSkipsDeniedKeysButNotADeniedCommand(t *testing.T) {
	server := redistest.NewServer(t)
	take(t, open(t, config(), server.URL()), 1, "ours", "theirs")
	require.NoError(t, server.Do("ACL", "SETUSER", "app", "on", "nopass", "~ours*", "&*", "+@all").Error())
	s := open(t, config(), "redis://app:any@"+server.Addr())
	require.Equal(t, []string{"ours"}, listed(t, s, ""))

	for _, command := range []string{"-evalsha", "-scan"} {
		require.NoError(t, server.Do("ACL", "SETUSER", "app", command).Error())
		var failures []error
		for _, err := range s.List(t.Context(), "") {
			failures = append(failures, err)
		}
		require.Len(t, failures, 1)
		require.ErrorContains(t, failures[0], command[1:])
	}
}

func TestRedlockListsNoStrayKey(t *testing.T) {
	servers := startGroup(t, 3)
	take(t, open(t, config(), servers[0].URL()), 1, "stray", "held")
	take(t, open(t, config(), servers[2].URL()), 1, "held")
	s := open(t, config(), servers.URLs()...)
	// A server that a busy machine keeps waiting counts as stalled, and not as free.
	require.Eventually(t, func() bool { return len(listed(t, s, "")) == 1 }, 15*time.Second, time.Millisecond)
	require.Equal(t, []string{"held"}, listed(t, s, "h"))
}

func TestRemoveTellsTheHolder(t *testing.T) {
	for _, n := range []int{1, 3} {
		s := open(t, config(), startGroup(t, n).URLs()...)
		notices := make(chan string, 100)
		s.Serve(store.Holders{Held: func() []string { return nil }, Notice: func(key string) { notices <- key }})
		s.SubscribeToNotices()
		for range n {
			require.Empty(t, receive(t, notices))
		}
		take(t, s, 2, "job")
		removal, err := s.Remove(t.Context(), "job", store.Owner(process, 1), true)
		require.NoError(t, err)
		require.False(t, removal.Found || removal.Unfinished, "an earlier owner")

		removal, err = s.Remove(t.Context(), "job", store.Owner(process, 2), true)
		require.NoError(t, err)
		require.True(t, removal.Found && removal.Unfinished)
		require.Contains(t, removal.Fields, store.Owner(process, 2))
		require.Equal(t, "job", receive(t, notices))
	}
}

func TestALateRemovalSparesTheNextHolder(t *testing.T) {
	proxy := redistest.NewProxy(t, redistest.NewServer(t).Addr())
	s := open(t, config(), proxy.URL())
	take(t, s, 1, "job")
	copied := proxy.Once(func(args []string) bool { return strings.Contains(strings.Join(args, " "), `"remove"`) }, redistest.Record)
	removal, err := s.Remove(t.Context(), "job", store.Owner(process, 1), true)
	require.NoError(t, err)
	require.True(t, removal.Found)
	take(t, s, 2, "job")
	receive(t, copied.Sprung())
	require.NoError(t, copied.Replay())
	status, err := s.Statuses(t.Context(), []string{"job"}, store.Operating)
	require.NoError(t, err)
	require.Equal(t, store.Owner(process, 2), status[0].Owner)
}

func TestNewRejectsANilClient(t *testing.T) {
	_, err := deployment.New(nil, config())
	require.ErrorIs(t, err, errs.ErrInvalid)
}

func TestInASynctestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := miniredis.NewMiniRedis()
		t.Cleanup(server.Close)
		cfg := config()
		cfg.ClientOption = func(opt *rueidis.ClientOption) {
			opt.ForceSingleClient = true
			opt.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return server.Dial() }
		}
		s := open(t, cfg, "redis://bubble")
		take(t, s, 1, "before")
		time.Sleep(time.Minute) // passes only if every goroutine is durably blocked
		take(t, s, 1, "after")
	})
}
