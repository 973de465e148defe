package trial

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

func TestAJobWithNoChannelsCannotSubscribe(t *testing.T) {
	redistest.Require(t)
	rig, err := Open(t.Context(), "")
	require.NoError(t, err)
	defer rig.Close()

	subscribe := func(ctx context.Context, _ crew, job worker.Job) error {
		s, err := openServer(ctx, job.URLs[0], nil)
		require.NoError(t, err)
		defer s.close()
		return s.checkDeaf(ctx, job.Prefix)
	}
	require.NoError(t, rig.stage(t.Context(), Plan{Spec: workload.Spec{Silence: workload.NoChannels}}, subscribe))
	require.ErrorAs(t, rig.stage(t.Context(), Plan{}, subscribe), new(Unfit))
}
