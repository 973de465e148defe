package feed

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKeyIsTrackedAgainBeforeItsChangeIsTold(t *testing.T) {
	tr := track(t)
	tracked := make(chan string, 100)
	tr.Subscribe("job", Key, Listener{Hear: func(string) {
		stats, _ := tr.server.Info("stats") // the test fails if there are none
		tracked <- stats["tracking_total_keys"]
	}})
	require.Equal(t, "1", next(t, tracked))
	for _, change := range [][]string{{"SET", "job", ""}, {"PEXPIRE", "job", "60000"}, {"FLUSHALL"}, {"HSET", "job", "owner", "1"}} {
		tr.do(change...)
		require.Equal(t, "1", next(t, tracked), change[0])
	}
}
