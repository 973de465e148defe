//go:build topology

package manager_test

import (
	"testing"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestSuiteOnSentinel(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.Must(t, redistest.StartSentinel).URL())
}

func TestSuiteOnCluster(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.Must(t, redistest.StartCluster).URL())
}
