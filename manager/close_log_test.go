package manager_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/manager/managertest"
)

// A slowLog takes 100 ms for each line.
type slowLog struct{ logbook }

func (l *slowLog) Write(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	return l.logbook.Write(p)
}

func TestCloseLetsTheLastWarningReachTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, log := managertest.NewServer(t), new(slowLog)
		m := server.Manager(manager.Config{Logger: slog.New(slog.NewTextHandler(log, nil))})
		lock(t, m, "job")
		server.Lose("job")
		require.NoError(t, m.Close(t.Context()))
		require.Contains(t, log.String(), "lock lost")
	})
}
