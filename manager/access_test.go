package manager_test

import (
	"crypto/tls"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// exercise runs every script, and a handover that only a message or a recheck can make.
func exercise(t *testing.T, a, b *manager.Manager) {
	t.Helper()
	require.NoError(t, a.Ping(t.Context()))
	h := lock(t, a, "job", manager.WithFence())
	require.NoError(t, h.Extend(t.Context(), never))
	waiter := queueUp(t, b, "job", manager.WithFence())
	require.NoError(t, h.Unlock())
	granted(t, waiter)
	removed, err := a.ForceUnlock(t.Context(), "job")
	require.NoError(t, err)
	require.True(t, removed)
}

func exerciseAt(t *testing.T, cfg manager.Config, urls ...string) {
	t.Helper()
	exercise(t, open(t, cfg, urls...), open(t, cfg, urls...))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	var trust *tls.Config
	server := redistest.Must(t, func() (s *redistest.Server, err error) {
		s, trust, err = redistest.StartTLSServer()
		return s, err
	})
	exerciseAt(t, manager.Config{
		Recheck:      never,
		ClientOption: func(opt *rueidis.ClientOption) { opt.TLSConfig.RootCAs = trust.RootCAs },
	}, server.URL())

	err := receive(t, goLock(t.Context(), open(t, manager.Config{}, server.URL()), "job")).err
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "certificate")
}

func TestPassword(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, "--requirepass", "s3/cret")
	exerciseAt(t, manager.Config{Recheck: never}, "redis://:s3%2Fcret@"+server.Addr())

	noAuth := redistest.NewServer(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	for url, want := range map[string]string{
		"redis://:hunter2@" + server.Addr(): "WRONGPASS",
		"redis://" + server.Addr():          "NOAUTH",
		"redis://:hunter2@" + noAuth.Addr(): "AUTH",
	} {
		var log logbook
		m := open(t, manager.Config{Logger: log.logger()}, url)
		err := receive(t, goLock(t.Context(), m, "job")).err // at once, though it would wait for ever
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, want)
		require.NoError(t, m.Close(t.Context()))
		require.Contains(t, log.String(), want)
		require.NotContains(t, err.Error()+log.String(), "hunter2")
	}
}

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

// denials returns what a server's ACL has refused, but for the client library's CLIENT SETINFO.
func denials(t *testing.T, server *redistest.Server) (denied []string) {
	t.Helper()
	entries, err := do(t, server, "ACL", "LOG", "100").ToArray()
	require.NoError(t, err)
	for _, entry := range entries {
		fields, err := entry.AsMap()
		require.NoError(t, err)
		field := fields["object"]
		object, err := field.ToString()
		require.NoError(t, err)
		if object != "client" && object != "client|setinfo" { // Redis 6 leaves out the subcommand
			denied = append(denied, object)
		}
	}
	return denied
}

func TestTheDocumentedACLHasEveryRight(t *testing.T) {
	t.Parallel()
	useEverything := func(t *testing.T, server *redistest.Server, database string, replicas int) {
		command := everyRight(t)
		info, err := server.Info("server")
		require.NoError(t, err)
		if strings.HasPrefix(info["redis_version"], "6.") {
			command = slices.DeleteFunc(command, func(right string) bool { return right == "+spublish" || right == "+ssubscribe" })
		}
		do(t, server, command...)

		url := "redis://locks:PASSWORD@" + server.Addr() + database
		cfg := manager.Config{Prefix: "app:", Recheck: 200 * time.Millisecond, Replicas: replicas}
		a, b := open(t, cfg, url), open(t, cfg, url)
		lock(t, a, "kept", manager.WithNote("why"))
		require.Contains(t, listed(t, b, ""), "kept")
		exercise(t, a, b)
		exerciseWatch(t, a, b)
		exerciseParties(t, a, b)
		exerciseLockAny(t, a, b)
	}
	t.Run("a server that may evict, with a replica", func(t *testing.T) {
		slow(t)
		t.Parallel()
		server, _, _ := replicated(t)
		do(t, server, "CONFIG", "SET", "maxmemory", "1gb")
		do(t, server, "CONFIG", "SET", "maxmemory-policy", "volatile-lru")
		useEverything(t, server, "/2", 1)
		eventually(t, "a held key is touched", func() bool {
			touches, err := server.Calls("touch")
			return err == nil && touches > 0
		})
		require.Empty(t, denials(t, server))
	})
	t.Run("a Cluster", func(t *testing.T) {
		slow(t)
		t.Parallel()
		server := redistest.Must(t, redistest.StartOneNodeCluster)
		useEverything(t, server, "", 0)
		require.Empty(t, denials(t, server))
	})
	t.Run("the table explains each right that may be withheld", func(t *testing.T) {
		table := strings.Join(inOperatorsPage(t, `(?s)\| For \| Rights \|(.*)\| The sentinels`), " ")
		optional := everyRight(t)[len(documentedACL(t)):]
		explained := regexp.MustCompile(`\+[a-z|]+`).FindAllString(table, -1)
		require.Subset(t, explained, optional)
		require.Subset(t, optional, explained)
	})
}

func TestSmallestACL(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	url := "redis://locks:PASSWORD@" + server.Addr()
	var log logbook
	do(t, server, documentedACL(t)...)
	exerciseAt(t, manager.Config{Prefix: "app:", Recheck: never, Logger: log.logger()}, url)
	require.NotContains(t, log.String(), "subscribe")

	err := receive(t, goLock(t.Context(), open(t, manager.Config{}, url), "outside the prefix")).err
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorContains(t, err, "NOPERM")

	do(t, server, "ACL", "SETUSER", "locks", "-pexpire")
	_, err = open(t, manager.Config{}, url).TryLock(t.Context(), "app:half")
	requireOnly(t, err, manager.ErrUnavailable)
	require.Zero(t, number(t, server, "EXISTS", "app:half"), "no lock without an expiry")
}

func TestEachOptionalRightAddsItsFeature(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	url, cfg := "redis://locks:PASSWORD@"+server.Addr(), manager.Config{Prefix: "app:", Lease: never, Recheck: never}
	do(t, server, documentedACL(t)...)
	m := open(t, cfg, url)
	lock(t, m, "noted", manager.WithNote("why"))
	unlockEach(t, lock(t, m, "shared", manager.WithShared()), lock(t, m, "shared", manager.WithLimit(2)))
	require.Empty(t, status(t, m, "noted").Note)
	require.ErrorContains(t, listError(t.Context(), m), "NOPERM")

	do(t, server, documentedACL(t, "Reading notes")...)
	require.Equal(t, "why", status(t, m, "noted").Note)
	do(t, server, documentedACL(t, "`List`")...)
	require.Contains(t, listed(t, m, ""), "noted")

	h := lock(t, reachable(t, open(t, cfg, url)), "job")
	forceUnlock(t, m, "job")
	requireEnds(t, h.Context(), manager.ErrLost)
}

func TestWithoutChannelRightsItRechecksAndWarnsOnce(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, append(documentedACL(t), "resetchannels")...)
	var log logbook
	url, cfg := "redis://locks:PASSWORD@"+server.Addr(), manager.Config{Prefix: "app:", Recheck: 100 * time.Millisecond}
	a := open(t, cfg, url)
	cfg.Logger = log.logger()
	b := open(t, cfg, url)
	for _, name := range []string{"one", "two", "three"} {
		lock(t, a, name, manager.WithFixedLease(300*time.Millisecond))
		require.NoError(t, lock(t, b, name).Unlock())
	}
	require.Equal(t, 1, strings.Count(log.String(), "level=WARN"), log.String())
	require.Contains(t, log.String(), "cannot subscribe")
	exercise(t, a, b)
}

func TestMissingCommands(t *testing.T) {
	t.Parallel()
	without := func(t *testing.T, command string) string {
		t.Parallel()
		return redistest.NewServer(t, "--rename-command", command, "").URL()
	}
	for _, command := range []string{"WAIT", "SCRIPT", "CONFIG", "CLIENT", "HELLO", "CLUSTER", "SUBSCRIBE", "PUBLISH", "PUBSUB"} {
		t.Run(command, func(t *testing.T) {
			exerciseAt(t, manager.Config{Recheck: 200 * time.Millisecond}, without(t, command))
		})
	}
	for command, cfg := range map[string]manager.Config{"EVAL": {}, "EVALSHA": {}, "WAIT": {Replicas: 1}} {
		t.Run("needs "+command, func(t *testing.T) {
			m := open(t, cfg, without(t, command))
			err := receive(t, goLock(t.Context(), m, "job")).err
			requireOnly(t, err, manager.ErrUnavailable)
			require.ErrorContains(t, err, command)
			awaitIdle(t, m)
		})
	}
}

func TestRESP2(t *testing.T) {
	t.Parallel()
	exerciseAt(t, manager.Config{Recheck: never}, redistest.NewServer(t).URL()+"?protocol=2")
}

func TestNewLeavesTheClientOpen(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}})
	require.NoError(t, err)
	defer client.Close()
	var pair [2]*manager.Manager
	for i := range pair {
		pair[i], err = manager.New(client, manager.Config{Recheck: never})
		require.NoError(t, err)
	}
	exercise(t, pair[0], pair[1])
	for _, m := range pair {
		_ = m.Close(cancelled()) // one has a hold that was forced
		require.NoError(t, m.Close(t.Context()))
	}
	awaitChannels(t, server, 0)
	require.NoError(t, client.Do(t.Context(), client.B().Ping().Build()).Error())
}

func TestOpenConnectsLazily(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	server.Kill()
	m := open(t, manager.Config{}, server.URL())
	requireOnly(t, m.Ping(t.Context()), manager.ErrUnavailable)
	_, err := m.TryLock(t.Context(), "job")
	requireOnly(t, err, manager.ErrUnavailable)
	require.ErrorAs(t, err, new(*net.OpError), "it wraps the cause")

	waiter := goLock(t.Context(), m, "job")
	require.NoError(t, server.Restart())
	granted(t, waiter)
}

// Some managed services are a Cluster behind an endpoint that looks like one server.
func TestNoNameCrossesSlots(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.Must(t, redistest.StartOneNodeCluster)
	for _, option := range []func(*rueidis.ClientOption){single, nil} {
		cfg := manager.Config{Recheck: never, ClientOption: option}
		a, b := open(t, cfg, server.URL()), open(t, cfg, server.URL())
		for _, name := range oddNames {
			h := lock(t, a, name)
			require.NoError(t, h.Extend(t.Context(), never))
			waiter := queueUp(t, b, name)
			require.NoError(t, h.Unlock())
			require.NoError(t, granted(t, waiter).Unlock())
		}
		require.NoError(t, a.Do(t.Context(), "a{b}c", nothing, manager.WithFence()))
		for _, name := range []string{"a}b", "a{b", "a{}b"} {
			err := a.Do(t.Context(), name, nothing, manager.WithFence())
			requireOnly(t, err, manager.ErrInvalid)
			require.ErrorContains(t, err, "hash tag")
		}
	}
}
