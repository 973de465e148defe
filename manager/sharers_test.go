package manager_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestTheNumberOfSharingProcessesHasALimit(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	fill := []string{"HSET", "config", "mode", "shared"}
	for i := range 4095 {
		fill = append(fill, fmt.Sprintf("actorlock/host/%d/X:2/2/0/%d", i, time.Now().Add(never).UnixMicro()), "1")
	}
	do(t, server, fill...)
	do(t, server, "PEXPIRE", "config", "3600000")
	a, b := open(t, manager.Config{}, server.URL()), open(t, manager.Config{}, server.URL())
	last, beside := lock(t, a, "config", manager.WithShared()), lock(t, a, "config", manager.WithShared())
	_, err := b.Lock(t.Context(), "config", manager.WithShared())
	requireOnly(t, err, manager.ErrInvalid)
	require.ErrorContains(t, err, "4096 processes")
	unlockEach(t, last, beside)
	requireFree(t, b, "config", manager.WithShared())
}
