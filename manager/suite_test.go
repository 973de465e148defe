package manager_test

import (
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestSuiteOnMiniredis(t *testing.T) {
	slow(t)
	server := miniredis.RunT(t)
	server.ClockTTL(true)
	runSuite(t, "redis://"+server.Addr())
}

func TestSuiteOnRedis(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.NewServer(t).URL())
}

func TestSuiteOnReplicas(t *testing.T) {
	slow(t)
	t.Parallel()
	primary, _, _ := replicated(t)
	suite{urls: []string{primary.URL()}, replicas: 1}.run(t)
}

func TestSuiteOnRedlock(t *testing.T) {
	slow(t)
	t.Parallel()
	runSuite(t, startGroup(t, 5).URLs()...)
}
