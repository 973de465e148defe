package manager_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

// Redis 7.2.0 to 7.2.4 gave a command a round Lua number with an exponent.
func TestLongRoundLeases(t *testing.T) {
	t.Parallel()
	m := open(t, manager.Config{}, redistest.NewServer(t).URL())
	for lease := 1000 * time.Second; lease < 365*24*time.Hour; lease *= 10 {
		for _, kind := range []manager.Option{nil, manager.WithNote("why"), manager.WithShared()} {
			require.NoError(t, lock(t, m, "job", manager.WithFixedLease(lease), kind).Unlock())
		}
	}
}
