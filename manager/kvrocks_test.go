package manager_test

import (
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestSuiteOnKvrocks(t *testing.T) {
	t.Parallel()
	runSuite(t, redistest.NewKvrocks(t))
}

func TestKvrocksThroughALentClient(t *testing.T) {
	t.Parallel()
	url := redistest.NewKvrocks(t)
	cfg := manager.Config{Recheck: never, ClientOption: func(opt *rueidis.ClientOption) { opt.DisableCache = true }}

	holder := lend(t, cfg, url+"?protocol=2")
	h := lock(t, holder, "taken")
	inRESP3 := lend(t, cfg, url)
	waiter := goLock(t.Context(), inRESP3, "taken")
	eventually(t, "the caller is refused, or waits for a message", func() bool {
		return len(waiter) > 0 || inRESP3.Stats().Subscriptions > 0
	})
	require.NoError(t, h.Unlock())
	for _, err := range []error{receive(t, waiter).err, inRESP3.Ping(t.Context())} {
		requireOnly(t, err, manager.ErrUnavailable)
		require.ErrorContains(t, err, "AlwaysRESP2")
	}

	exercise(t, holder, lend(t, cfg, url+"?protocol=2"))
}
