package manager_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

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

func TestCallerBehindAnUnwrittenMinHoldHearsOfADenial(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	m := open(t, manager.Config{Timeout: 300 * time.Millisecond}, server.URL())
	h := lock(t, m, "job", manager.WithMinHold(never))
	do(t, server, "ACL", "SETUSER", "default", "-@scripting")
	requireOnly(t, h.Unlock(), manager.ErrUnavailable)
	require.ErrorContains(t, receive(t, goLock(t.Context(), m, "job")).err, "NOPERM")
}
