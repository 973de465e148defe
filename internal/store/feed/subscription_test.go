package feed

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAListenerThatStopsLeavesTheOthersOfItsChannel(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		staying, _ := b.listen("job", Own)
		leaving, stop := b.listen("job", Own)
		stop()
		require.Equal(t, []string{"job"}, b.channelsAfter(time.Minute))
		b.redis.Publish("job", "news")
		require.Equal(t, []string{"", "news"}, drain(staying))
		require.Equal(t, []string{""}, drain(leaving))
	})
}

// listenToMany subscribes to so many channels at once.
func (b *bubble) listenToMany(prefix string, count int) (stopAll func()) {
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
		heard, _ := b.listen("kept", Own)
		stopAll := b.listenToMany("stale", maxStale+1)
		b.errorReply.Store(new("BUSY"))
		stopAll()
		require.Zero(t, len(b.channelsAfter(time.Second)))

		b.errorReply.Store(nil)
		require.Equal(t, []string{"kept"}, b.channelsAfter(10*time.Second))
		require.Equal(t, []string{"", ""}, drain(heard), "the listener is told of the gap")
	})
}

func TestSheddingCostsNoMoreSubscriptionsThanItEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.listenToMany("kept", maxStale+10)
		dials := b.dials.Load()
		b.listenToMany("stale", maxStale+5)()
		b.channelsAfter(time.Second)
		require.Equal(t, dials, b.dials.Load())
	})
}
