//go:build topology

package deployment_test

import (
	"testing"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestListVisitsEveryPrimary(t *testing.T) {
	t.Parallel()
	testList(t, open(t, config(), redistest.Must(t, redistest.StartCluster).URL()), 5000)
}
