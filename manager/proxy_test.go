package manager_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// beyondEnvoy are the suite's tests that need what Envoy does not pass on.
var beyondEnvoy = []string{
	// List needs SCAN.
	"ListShowsOurLocksAndNothingElse",
	"LockAnyLeavesNothingOnNamesThatCameTogether",
	"NoteIsData",

	// Messages and notices need SUBSCRIBE.
	"ForceUnlockEndsEverySharer",
	"ForceUnlockReachesAnotherProcess",
	"FullSemaphoreIsWantedAndEndsAWait",
	"InheritanceCostsOnlyAPlainHeirNoCall",
	"ProcessWithWaitersFindsThatItsKeyHasVanished",
	"ReentrySharesTheLock",
	"RevokeSparesTheSuccessor",
	"WaitingSharersHaveOneActorPlaceAndSubscription",
	"WantedClosesForAWaiterInAnyProcess",
	"WantedClosesForAWaiterThatCameFirst",
}

// It has one shard, so that the suite can look at keys without going through the proxy.
func TestSuiteOnEnvoy(t *testing.T) {
	t.Parallel()
	url, shards := redistest.NewEnvoy(t, 1)
	suite{urls: shards.URLs(), omit: beyondEnvoy, through: func(cfg *manager.Config) string {
		cfg.Recheck = min(cmp.Or(cfg.Recheck, never), 200*time.Millisecond)
		if cfg.Logger != nil {
			cfg.Logger = slog.New(withoutSubscribeWarning{cfg.Logger.Handler()})
		}
		return url
	}}.run(t)
}

type withoutSubscribeWarning struct{ slog.Handler }

func (h withoutSubscribeWarning) Handle(ctx context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "cannot subscribe") {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func TestEnvoyKeepsEachLockOnOneShard(t *testing.T) {
	t.Parallel()
	url, shards := redistest.NewEnvoy(t, 3)
	names := make([]string, 200)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	a, b := open(t, manager.Config{}, url), open(t, manager.Config{}, url)
	_, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	for _, name := range names {
		requireTaken(t, b, name)
	}
	for _, shard := range shards {
		require.Positive(t, number(t, shard, "DBSIZE"))
	}
}

func TestBehindAShardingProxyEachLockIsOnItsOwnShard(t *testing.T) {
	slow(t)
	t.Parallel()
	names := make([]string, 200)
	for i := range names {
		names[i] = "{one-slot}" + strconv.Itoa(i) // the proxy has a hash of its own
	}
	for how, take := range map[string]func(*testing.T, *manager.Manager){
		"many callers": func(t *testing.T, m *manager.Manager) {
			crowd(len(names), len(names), func(i int) {
				_, err := m.Lock(t.Context(), names[i-1])
				assert.NoError(t, err)
			})
		},
		"LockAll": func(t *testing.T, m *manager.Manager) {
			_, err := m.LockAll(t.Context(), names)
			require.NoError(t, err)
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			proxy := redistest.Must(t, redistest.StartSharder)
			cfg := manager.Config{Timeout: patience}
			a, b := open(t, cfg, proxy.URL()), open(t, cfg, proxy.URL())
			require.NoError(t, a.Ping(t.Context()))
			take(t, a)
			for _, name := range names {
				requireTaken(t, b, name)
				require.Equal(t, 1, number(t, proxy.Shard(name), "EXISTS", name))
			}
		})
	}
}

// An impatientProxy, once armed, lets the next script run and gives an error of its own for the reply.
type impatientProxy struct {
	net.Conn
	armed *atomic.Bool
	due   atomic.Bool
}

func (c *impatientProxy) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("EVALSHA")) && c.armed.Swap(false) {
		c.due.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *impatientProxy) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil && c.due.Swap(false) {
		n = copy(p, "-ERR the backend took too long\r\n")
	}
	return n, err
}

func TestAGrantThatAProxyAnswersWithItsOwnErrorIsUndone(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	var armed atomic.Bool
	proxy := dialThrough(func(conn net.Conn) net.Conn { return &impatientProxy{Conn: conn, armed: &armed} })
	m := warm(t, open(t, manager.Config{ClientOption: proxy, Lease: never}, server.URL()))
	armed.Store(true)
	_, err := m.TryLock(t.Context(), "job")
	require.ErrorContains(t, err, "took too long")
	eventually(t, "the key has gone", func() bool { return number(t, server, "EXISTS", "job") == 0 })
}

func TestListRefusesAProxyWhoseScanMayBePartial(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.Must(t, redistest.StartSharder).URL())
	lock(t, m, "job")
	_, err := listNames(t, m)
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "may be a proxy")
}
