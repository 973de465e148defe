package manager_test

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// beyondEnvoy are the suite's tests that need what Envoy does not pass on.
var beyondEnvoy = []string{
	// List needs SCAN.
	"ListShowsOurLocksAndNothingElse",
	"LockAnyLeavesNothingOnNamesThatCameTogether",
	"NoteIsData",

	// Messages and notices need SUBSCRIBE.
	"ForceUnlockEndsEverySharer",
	"ForceUnlockReachesAnotherProcess",
	"FullSemaphoreIsWantedAndEndsAWait",
	"HandoverCostsOnlyAPlainHeirNoCall",
	"ProcessWithWaitersFindsThatItsKeyHasVanished",
	"ReentrySharesTheLock",
	"RevokeSparesTheSuccessor",
	"WaitingSharersHaveOneActorPlaceAndSubscription",
	"WantedClosesForAWaiterInAnyProcess",
	"WantedClosesForAWaiterThatCameFirst",
}

// It has one shard, so that the suite can look at keys without going through the proxy.
func TestSuiteOnEnvoy(t *testing.T) {
	t.Parallel()
	url, shards := redistest.NewEnvoy(t, 1)
	suite{urls: shards.URLs(), omit: beyondEnvoy, through: func(cfg *manager.Config) string {
		cfg.Recheck = min(cmp.Or(cfg.Recheck, never), 200*time.Millisecond)
		if cfg.Logger != nil {
			cfg.Logger = slog.New(withoutSubscribeWarning{cfg.Logger.Handler()})
		}
		return url
	}}.run(t)
}

type withoutSubscribeWarning struct{ slog.Handler }

func (h withoutSubscribeWarning) Handle(ctx context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "cannot subscribe") {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func TestEnvoyKeepsEachLockOnOneShard(t *testing.T) {
	t.Parallel()
	url, shards := redistest.NewEnvoy(t, 3)
	names := make([]string, 200)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	a, b := open(t, manager.Config{}, url), open(t, manager.Config{}, url)
	_, err := a.LockAll(t.Context(), names)
	require.NoError(t, err)
	for _, name := range names {
		requireTaken(t, b, name)
	}
	for _, shard := range shards {
		require.Positive(t, number(t, shard, "DBSIZE"))
	}
}
