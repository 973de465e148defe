package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestARestartIsNotTakenForOlderThanItMayBe(t *testing.T) {
	t.Parallel()
	for uptime, wantPause := range map[string]bool{"9": true, "10": true, "11": false} {
		primary := trust.Primary{Lease: 10 * time.Second}
		broke := time.Now().Add(-time.Minute)
		before := describe(store.OneServer, "run_id:before\r\nuptime_in_seconds:3600\r\n")
		primary.Reach(broke, contactWith("redis:6379", &before, time.Time{}))

		after := describe(store.OneServer, "run_id:after\r\nuptime_in_seconds:"+uptime+"\r\n")
		now := time.Now().Add(time.Millisecond)
		primary.Reach(now, contactWith("redis:6379", &after, broke))
		paused := errs.HeldBack(primary.Admit(now, trust.Lock)) > 0
		require.Equal(t, wantPause, paused, "an uptime of %s s", uptime)
	}
}
