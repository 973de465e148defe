package recipes

import (
	"log"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"

	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/manager/managertest"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(doomedWorkerVariable); url != "" {
		log.Fatal(workUntilKilled(url))
	}
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the tests lose locks on purpose
	leakcheck.Main(m)
}

// onVirtualTime runs a test whose sleeps take no time, and end once all else has happened.
func onVirtualTime(t *testing.T, test func(t *testing.T, redis *managertest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, managertest.NewServer(t)) })
}
