// Package redistest starts real Redis servers on loopback, alone or as a topology, and offers a
// proxy that injects faults between them and a client.
//
// The Start functions return errors, so that commands can use them too. Tests use [Must] and the
// New functions.
//
// The server binary is $ACTORLOCK_REDIS_SERVER, a name on PATH or a path, and redis-server by
// default. It may be Redis 6.2 or later, or Valkey.
//
// Start with server.go. The other files are:
//
//   - child*.go: any program as a child process, which every rig starts in this one way.
//   - server_*.go, port.go, admin.go, refusal.go, await.go: starting a server, and giving it orders.
//   - group.go, replica.go, sentinel*.go, cluster*.go: several servers together.
//   - envoy.go, kvrocks.go: other programs that speak Redis's protocol.
//   - proxy.go, with link.go, lane.go, trap.go and resp.go: the proxy that injects faults.
//   - network.go, router.go, sharder.go: other things that lie between a client and its servers.
package redistest

import (
	"cmp"
	"os"
	"os/exec"
	"testing"
)

const binaryVariable = "ACTORLOCK_REDIS_SERVER"

func binary() string {
	return cmp.Or(os.Getenv(binaryVariable), "redis-server")
}

// Require skips the test if there is no server binary. When CI=true it fails the test instead,
// because a skip there would pass for success.
func Require(t testing.TB) {
	t.Helper()
	_, err := exec.LookPath(binary())
	if err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("this test needs a Redis server: install one (Debian: apt-get install redis-server) or set %s: %v",
		binaryVariable, err)
}

// Must calls [Require] and then start, fails the test on error, and closes the result when the
// test ends:
//
//	cluster := redistest.Must(t, redistest.StartCluster)
func Must[T interface{ Close() }](t testing.TB, start func() (T, error)) T {
	t.Helper()
	Require(t)
	return startFor(t, start)
}

// NewServer is [StartServer] for a test.
func NewServer(t testing.TB, args ...string) *Server {
	t.Helper()
	return Must(t, func() (*Server, error) { return StartServer(args...) })
}

// NewProxy is [StartProxy] for a test. It needs no server binary, so target may be miniredis.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	return startFor(t, func() (*Proxy, error) { return StartProxy(target) })
}

func startFor[T interface{ Close() }](t testing.TB, start func() (T, error)) T {
	t.Helper()
	started, err := start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	return started
}

// Slow leaves a test that takes seconds out of a run with -short.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}
