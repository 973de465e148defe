package feed

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// onRedis runs f for each protocol, with a subscriber that listens to "kept" through a
// proxy. Its channels are Redisson's, whose connections are replaced the soonest.
func onRedis(t *testing.T, f func(t *testing.T, server *redistest.Server, proxy *redistest.Proxy, heard <-chan string)) {
	for name, resp2 := range map[string]bool{"RESP2": true, "RESP3": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.NewServer(t)
			proxy := redistest.NewProxy(t, server.Addr())
			s := subscribe(t, rueidis.ClientOption{InitAddress: []string{proxy.Addr()}, AlwaysRESP2: resp2}, slog.Default())
			heard := make(chan string, 100_000)
			s.Subscribe("kept", Redisson, Listener{Hear: func(message string) { heard <- message }})
			require.Empty(t, next(t, heard))

			stale := make(chan string, 10)
			stop := s.Subscribe("stale", Redisson, Listener{Hear: func(message string) { stale <- message }})
			next(t, stale)
			stop()
			f(t, server, proxy, heard)
		})
	}
}

func next(t *testing.T, heard <-chan string) string {
	t.Helper()
	select {
	case message := <-heard:
		return message
	case <-time.After(15 * time.Second):
		require.FailNow(t, "nothing was heard")
		return ""
	}
}

func TestAReplacementLosesNoMessage(t *testing.T) {
	onRedis(t, func(t *testing.T, server *redistest.Server, proxy *redistest.Proxy, heard <-chan string) {
		proxy.SetDelay(20 * time.Millisecond)
		unheard := map[string]bool{}
		for i, listeners, deadline := 0, int64(1), time.Now().Add(15*time.Second); listeners > 0; i++ {
			require.True(t, time.Now().Before(deadline), "the stale channel stays")
			unheard[strconv.Itoa(i)] = true
			require.NoError(t, server.Do("PUBLISH", "kept", strconv.Itoa(i)).Error())
			listeners, _ = server.Do("PUBLISH", "stale", "").AsInt64()
		}
		for len(unheard) > 0 {
			message := next(t, heard)
			require.NotEmpty(t, message, "there was no gap")
			delete(unheard, message)
		}
	})
}

func TestAConnectionThatCannotBeDrainedIsAGap(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	onRedis(t, func(t *testing.T, server *redistest.Server, proxy *redistest.Proxy, heard <-chan string) {
		proxy.SilenceSubscribers()
		require.NoError(t, server.Do("PUBLISH", "kept", "lost").Error())
		next(t, heard)
	})
}
