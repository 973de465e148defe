package manager_test

import (
	"context"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// inOperatorsPage returns the words that the pattern's group finds in that page, as a shell or a
// reader would take them. The tests get their rights so, and the page cannot go stale.
func inOperatorsPage(t *testing.T, pattern string) []string {
	t.Helper()
	page, err := os.ReadFile("../docs/operations.md")
	require.NoError(t, err)
	found := regexp.MustCompile(pattern).FindSubmatch(page)
	require.NotNil(t, found, pattern)
	return strings.Fields(strings.NewReplacer("'", "", `\`, "").Replace(string(found[1])))
}

// everyRight returns the page's command, whole.
func everyRight(t *testing.T) []string {
	t.Helper()
	return inOperatorsPage(t, "(ACL SETUSER [^`]*)```")
}

// documentedACL returns the command for the smallest user, which leaves out the last two lines.
// It adds the rights from the rows of the page's table that start with the given words.
func documentedACL(t *testing.T, rows ...string) []string {
	t.Helper()
	command := inOperatorsPage(t, "(ACL SETUSER [^`]*\n).*\n.*\n```")
	for _, row := range rows {
		command = append(command, inOperatorsPage(t, `(?m)^\| `+row+".* \\| `(.*)` \\|$")...)
	}
	return command
}

// configure sets each setting to the value that follows it.
func configure(t *testing.T, s *redistest.Server, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		do(t, s, "CONFIG", "SET", pairs[i], pairs[i+1])
	}
}

func callsOf(t *testing.T, s *redistest.Server, commands ...string) int {
	t.Helper()
	n, err := s.Calls(commands...)
	require.NoError(t, err)
	return n
}

// guarded holds many locks on a server that may evict, and returns once their own first checks are over.
func guarded(t *testing.T, url string) (holds []*manager.Hold) {
	t.Helper()
	m := reachable(t, open(t, manager.Config{Lease: never, Recheck: 200 * time.Millisecond}, url))
	before := m.Stats().RedisCalls
	for i := range 200 {
		holds = append(holds, lock(t, m, "job"+strconv.Itoa(i)))
	}
	awaitCalls(t, m, before+2*int64(len(holds)))
	return holds
}

// withoutNotices returns the URL of a user who has all the documented rights but that to notices.
func withoutNotices(t *testing.T, server *redistest.Server) string {
	do(t, server, slices.DeleteFunc(documentedACL(t, "Knowing the server"), func(right string) bool { return right == "&actorlock/*" })...)
	return "redis://locks:PASSWORD@" + server.Addr()
}

func awaitKey(t *testing.T, servers redistest.Group, key string, want int) {
	t.Helper()
	for _, server := range servers {
		eventually(t, "the key is as it should be", func() bool { return number(t, server, "EXISTS", key) == want })
	}
}

// openWithAFarServer returns three servers, and a manager that reaches the last after a delay.
func openWithAFarServer(t *testing.T, delay time.Duration) (redistest.Group, *manager.Manager) {
	t.Helper()
	servers := startGroup(t, 3)
	far := redistest.NewProxy(t, servers[2].Addr())
	far.SetDelay(delay)
	return servers, open(t, manager.Config{Timeout: patience}, servers[0].URL(), servers[1].URL(), far.URL())
}

// holdOnTwoOfThree takes a lock that never reaches the last server.
func holdOnTwoOfThree(t *testing.T, servers redistest.Group, name string, opts ...manager.Option) *manager.Hold {
	t.Helper()
	away := redistest.NewServer(t)
	away.Kill()
	return lock(t, open(t, manager.Config{}, servers[0].URL(), servers[1].URL(), away.URL()), name, opts...)
}

func acquiring(name string) func([]string) bool {
	return func(args []string) bool { return running("acquire")(args) && slices.Contains(args, name) }
}

// warmEverywhere is warm, and sees that m has heard from all servers, and not only from a majority.
func warmEverywhere(t *testing.T, m *manager.Manager, servers redistest.Group) *manager.Manager {
	t.Helper()
	for _, server := range servers {
		name := "warm/" + m.Stats().Process + "/" + server.Addr()
		do(t, server, "SET", name, "a stray key", "PX", "3600000") // so the others must both answer
		unlockEach(t, lock(t, m, name))
	}
	return m
}

// lend returns a manager on a client of the test's own. Both are closed when the test ends.
func lend(t *testing.T, cfg manager.Config, url string) *manager.Manager {
	t.Helper()
	opt := rueidis.MustParseURL(url)
	opt.DisableCache = opt.AlwaysRESP2
	if cfg.ClientOption != nil {
		cfg.ClientOption(&opt)
	}
	client, err := rueidis.NewClient(opt)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	cfg.Logger = slog.New(slog.DiscardHandler)
	m, err := manager.New(client, cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = m.Close(cancelled())
		assert.NoError(t, m.Close(context.Background()))
	})
	return m
}

func infoOf(t *testing.T, s *redistest.Server, section string) map[string]string {
	t.Helper()
	fields, err := s.Info(section)
	require.NoError(t, err)
	return fields
}

func refuse(t *testing.T, server *redistest.Server, code string) (end func()) {
	t.Helper()
	if code == "NOREPLICAS" && strings.HasPrefix(infoOf(t, server, "server")["redis_version"], "6.") {
		t.Skip("before Redis 7, min-replicas-to-write does not stop scripts")
	}
	stop, err := server.Refuse(code)
	require.NoError(t, err)
	return func() { require.NoError(t, stop()) }
}

// replicated starts a primary and a replica, with a proxy on the link between them.
func replicated(t *testing.T) (primary, replica *redistest.Server, link *redistest.Proxy) {
	t.Helper()
	primary, link = proxied(t)
	return primary, redistest.Must(t, func() (*redistest.Server, error) { return redistest.StartReplica(link.Addr()) }), link
}

func single(opt *rueidis.ClientOption) { opt.ForceSingleClient = true }

func do(t testing.TB, s *redistest.Server, args ...string) rueidis.RedisResult {
	t.Helper()
	result := s.Do(args...)
	require.NoError(t, result.Error())
	return result
}

func number(t testing.TB, s *redistest.Server, args ...string) int {
	t.Helper()
	n, err := do(t, s, args...).AsInt64()
	require.NoError(t, err)
	return int(n)
}

func list(t testing.TB, s *redistest.Server, args ...string) []string {
	t.Helper()
	items, err := do(t, s, args...).AsStrSlice()
	require.NoError(t, err)
	return items
}

// channels leaves out each process's channel for notices, which lasts until Close,
// and the one on which sentinels find each other.
func channels(t testing.TB, s *redistest.Server) []string {
	t.Helper()
	return slices.DeleteFunc(list(t, s, "PUBSUB", "CHANNELS"), func(channel string) bool {
		return isNotices(channel) || channel == "__sentinel__:hello"
	})
}

func isNotices(channel string) bool { return strings.HasPrefix(channel, "actorlock/") }

// awaitClean waits until the managers are idle and the server has no key or subscription.
func awaitClean(t testing.TB, s *redistest.Server, managers ...*manager.Manager) {
	t.Helper()
	awaitIdle(t, managers...)
	eventually(t, "the server is clean", func() bool {
		return number(t, s, "DBSIZE") == 0 && len(channels(t, s)) == 0
	})
}

func awaitChannels(t testing.TB, s *redistest.Server, n int) {
	t.Helper()
	eventually(t, "the subscriptions are made", func() bool { return len(channels(t, s)) == n })
}

// sentinelFor starts a sentinel that names primary, as of so many failovers.
func sentinelFor(t *testing.T, primary *redistest.Server, epoch int) *redistest.Server {
	t.Helper()
	host, port, _ := net.SplitHostPort(primary.Addr())
	return redistest.Must(t, func() (*redistest.Server, error) {
		return redistest.StartLoneSentinel("sentinel monitor mymaster " + host + " " + port + " 9\n" +
			"sentinel config-epoch mymaster " + strconv.Itoa(epoch))
	})
}

func sentinelURL(addrs ...string) string {
	return "redis://" + strings.Join(addrs, ",") + "?master_set=mymaster"
}

// requireLocksOn checks where m's next lock is written.
func requireLocksOn(t *testing.T, m *manager.Manager, server *redistest.Server) {
	t.Helper()
	h := lock(t, m, "where")
	require.Equal(t, 1, number(t, server, "EXISTS", "where"))
	require.NoError(t, h.Unlock())
}

func startGroup(t *testing.T, n int) redistest.Group {
	return redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(n) })
}

// settle waits until a waiter has subscribed and made the attempt that follows.
func settle(t *testing.T, server *redistest.Server, m *manager.Manager, callsBefore int64) {
	t.Helper()
	awaitChannels(t, server, 1)
	awaitCalls(t, m, callsBefore+2)
	require.NoError(t, m.Ping(t.Context()))
}
