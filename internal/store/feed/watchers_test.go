package feed

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWatcherThatStopsLeavesTheOthersOfItsChannel(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		staying, _ := b.watch("job", Own)
		leaving, stop := b.watch("job", Own)
		stop()
		require.Equal(t, []string{"job"}, b.channelsAfter(time.Minute))
		b.redis.Publish("job", "news")
		require.Equal(t, []string{"", "news"}, drain(staying))
		require.Equal(t, []string{""}, drain(leaving))
	})
}

// watchMany subscribes to so many channels at once.
func (b *bubble) watchMany(prefix string, count int) (stopAll func()) {
	var stops []func()
	for i := range count {
		stops = append(stops, b.Subscribe(prefix+strconv.Itoa(i), Own, Listener{Hear: func(string) {}}))
	}
	synctest.Wait()
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func TestTooManyStaleChannelsGoEvenIfNoConnectionCanReplaceTheirs(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		heard, _ := b.watch("kept", Own)
		stopAll := b.watchMany("stale", maxStale+1)
		b.refusal.Store(new("BUSY"))
		stopAll()
		require.Zero(t, len(b.channelsAfter(time.Second)))

		b.refusal.Store(nil)
		require.Equal(t, []string{"kept"}, b.channelsAfter(10*time.Second))
		require.Equal(t, []string{"", ""}, drain(heard), "the watcher is told of the gap")
	})
}

func TestSheddingCostsNoMoreSubscriptionsThanItEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.watchMany("kept", maxStale+10)
		dials := b.dials.Load()
		b.watchMany("stale", maxStale+5)()
		b.channelsAfter(time.Second)
		require.Equal(t, dials, b.dials.Load())
	})
}
