//go:build redisson

package redisson_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/rig/redisson"
	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

const (
	latest = "4.8.0"
	older  = "3.52.0"
)

func TestMain(m *testing.M) {
	if order := os.Getenv(workerVariable); order != "" {
		if err := work(order); err != nil {
			fmt.Fprintln(os.Stderr, "worker:", err)
			os.Exit(1)
		}
		return
	}
	leakcheck.Main(m)
}

var classpaths = map[string]func() (string, error){
	latest: sync.OnceValues(func() (string, error) { return redisson.Classpath(latest) }),
	older:  sync.OnceValues(func() (string, error) { return redisson.Classpath(older) }),
}

func classpath(t *testing.T, version string) string {
	t.Helper()
	path, err := classpaths[version]()
	require.NoError(t, err)
	return path
}

func eachVersion(t *testing.T, test func(t *testing.T, classpath string)) {
	for _, version := range []string{latest, older} {
		t.Run(version, func(t *testing.T) { test(t, classpath(t, version)) })
	}
}

func TestRedissonStandalone(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	eachVersion(t, func(t *testing.T, classpath string) {
		f := &fleet{startJVM(t, classpath, standalone, server.URL()), []string{server.URL()}, redistest.Group{server}}
		f.sharesLocks(t)
		t.Run("stray braces", func(t *testing.T) { f.sharesNames(t, strayBraces...) })
		f.run(t, "fair and spin locks exclude", f.fairAndSpinLocksExclude)
		f.run(t, "a read-write lock does not exclude", f.readWriteLockDoesNotExclude)
		t.Run("a read-write lock is kept out of a shared one", func(t *testing.T) { f.eachSharing(t, f.readWriteLockIsKeptOut) })
		f.run(t, "a note is no hold count", f.aNoteIsNoHoldCount)
	})
}

func TestRedissonCluster(t *testing.T) {
	t.Parallel()
	c := redistest.Must(t, redistest.StartCluster)
	start := func(t *testing.T, classpath string, top topology) *fleet {
		return &fleet{startJVM(t, classpath, top, c.Servers[0].URL()), []string{c.URL()}, c.Servers[:3]}
	}
	eachVersion(t, func(t *testing.T, classpath string) {
		f := start(t, classpath, cluster)
		f.sharesLocks(t)
		t.Run("stray braces", f.cannotUnlockStrayBraces)
	})
	t.Run("sharded subscriptions off", func(t *testing.T) {
		f := start(t, classpath(t, latest), unshardedCluster)
		f.run(t, "contention", f.plainContention)
		f.run(t, "Go wakes Java", f.goWakesJava)
		f.run(t, "Java wakes Go", f.javaWakesGo)
		f.run(t, "Java gets a busy lock", f.javaGetsABusyLock)
		// Classic subscribers are counted node by node, so try a name on each primary.
		t.Run("names", func(t *testing.T) { f.sharesNames(t, "a", "b", "c") })
	})
}

func TestRedissonRedLock(t *testing.T) {
	t.Parallel()
	group := redistest.Must(t, func() (redistest.Group, error) { return redistest.StartGroup(3) })
	eachVersion(t, func(t *testing.T, classpath string) {
		f := &fleet{startJVM(t, classpath, standalone, group.URLs()...), group.URLs(), group}
		f.run(t, "exclusion", func(t *testing.T, name string) { f.excludes(t, red, name) })
		f.run(t, "contention", func(t *testing.T, name string) { f.contend(t, red, name) })
		f.run(t, "wake-ups", f.redLocksWakeEachOther)
	})
}

// sharesLocks is what holds on standalone and on Cluster alike.
func (f *fleet) sharesLocks(t *testing.T) {
	f.run(t, "contention", f.plainContention)
	f.run(t, "tokens rise", f.tokensRise)
	f.run(t, "Go wakes Java", f.goWakesJava)
	f.run(t, "Java wakes Go", f.javaWakesGo)
	f.run(t, "Java gets a busy lock", f.javaGetsABusyLock)
	f.run(t, "re-entry in Java", f.javaReenters)
	f.run(t, "re-entry in Go", f.goReenters)
	f.run(t, "status", f.statusShowsJava)
	f.run(t, "Go forces Java", f.goForcesJava)
	t.Run("Java is a writer", func(t *testing.T) { f.eachSharing(t, f.javaIsAWriter) })
	f.run(t, "a note", f.javaRespectsANote)
	f.run(t, "a transfer", f.javaRespectsATransfer)
	t.Run("names", func(t *testing.T) {
		f.sharesNames(t, "{user:1}:cart", "a{tag}b", "库存:商品 42", "{订单}:支付")
	})

	// These only wait for leases, so they do it together.
	var waits sync.WaitGroup
	waits.Go(func() { f.run(t, "Java's watchdog", f.javaRenews) })
	waits.Go(func() { f.run(t, "Go's watchdog", f.goRenews) })
	waits.Go(func() { f.run(t, "Java's fixed lease", f.javaExpires) })
	waits.Go(func() { f.run(t, "Go's fixed lease", f.goExpires) })
	waits.Go(func() { f.run(t, "Java forces Go", f.javaForcesGo) })
	waits.Wait()
}
