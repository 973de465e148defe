package feed

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/store/link"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func subscribe(t *testing.T, opt rueidis.ClientOption, logger *slog.Logger) *Subscriber {
	l := link.Open(opt, link.Config{Timeout: 2 * time.Second, KeepAlive: time.Hour, Logger: logger})
	s := New(l)
	t.Cleanup(l.Close)
	return s
}

// A bubble is a subscriber and miniredis on a virtual clock.
type bubble struct {
	*Subscriber
	redis             *miniredis.Miniredis
	log               bytes.Buffer
	dials, subscribes atomic.Int64
	errorReply        atomic.Pointer[string] // of SUBSCRIBE, or of a key's read
	tracks            atomic.Bool            // miniredis claims to
}

func inBubble(t *testing.T, f func(*testing.T, *bubble)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bubble{redis: miniredis.NewMiniRedis()}
		t.Cleanup(b.redis.Close)
		b.Subscriber = subscribe(t, rueidis.ClientOption{
			InitAddress: []string{"miniredis:1"}, ForceSingleClient: true,
			DialCtxFn: func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
				b.dials.Add(1)
				conn, err := b.redis.Dial()
				b.redis.Server().SetPreHook(b.intercept)
				return conn, err
			},
		}, slog.New(slog.NewTextHandler(&b.log, nil)))
		f(t, b)
	})
}

func (b *bubble) intercept(peer *server.Peer, command string, args ...string) bool {
	if command == "CLIENT" && args[0] == "TRACKING" && b.tracks.Load() {
		peer.WriteOK()
		return true
	}
	if command != "SUBSCRIBE" && command != "PTTL" {
		return false
	}
	b.subscribes.Add(1)
	errorReply := b.errorReply.Load()
	if errorReply != nil {
		peer.WriteError(*errorReply)
	}
	return errorReply != nil
}

// listen returns once all that it set off has happened.
func (b *bubble) listen(channel string, kind Kind) (heard chan string, stop func()) {
	heard = make(chan string, 100)
	stop = b.Subscribe(channel, kind, Listener{Hear: func(message string) { heard <- message }})
	synctest.Wait()
	return heard, stop
}

func (b *bubble) visit(channel string, kind Kind) {
	_, stop := b.listen(channel, kind)
	stop()
}

// channelsAfter lets time pass.
func (b *bubble) channelsAfter(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	return b.redis.PubSubChannels("")
}

func drain(heard chan string) (messages []string) {
	for synctest.Wait(); len(heard) > 0; {
		messages = append(messages, <-heard)
	}
	return messages
}

func TestEachNewListenerIsToldOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		first, stopFirst := b.listen("job", Own)
		second, stopSecond := b.listen("job", Own)
		b.redis.Publish("job", "news")
		require.Equal(t, []string{"", "news"}, drain(first))
		require.Equal(t, []string{"", "news"}, drain(second))

		stopFirst()
		stopSecond()
		third, _ := b.listen("job", Own)
		stopSecond() // again, which is not the third's concern
		b.redis.Publish("job", "more")
		require.Equal(t, []string{"", "more"}, drain(third))
		require.Empty(t, drain(first))
		require.EqualValues(t, 1, b.subscribes.Load(), "a standing channel costs no round trip")
	})
}

func TestStaleChannelsGoInTime(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.listen("notices", Notices)
		heard, stop := b.listen("kept", Own)
		b.visit("own", Own)
		b.visit("redisson", Redisson)
		require.Equal(t, []string{"kept", "notices", "own"}, b.channelsAfter(time.Second))
		require.Equal(t, []string{"kept", "notices"}, b.channelsAfter(29*time.Second))
		b.redis.Publish("kept", "news")
		require.Equal(t, []string{"", "news"}, drain(heard), "there was no gap")

		stop()
		require.Equal(t, []string{"notices"}, b.channelsAfter(2*time.Second))
		dials := b.dials.Load()
		b.channelsAfter(10 * time.Minute)
		require.Equal(t, dials, b.dials.Load())
	})
}

func TestAFeedGoesWhenNobodyListens(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.visit("job", Own)
		require.Empty(t, b.channelsAfter(2*time.Second))
		require.Equal(t, 1, b.redis.CurrentConnectionCount())
	})
}

func TestATrickleOfWaitsSharesConnections(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		for i := range 100 {
			b.visit(strconv.Itoa(i), Own)
			require.LessOrEqual(t, len(b.channelsAfter(time.Second)), 30)
		}
		require.LessOrEqual(t, b.dials.Load(), int64(6))
	})
}

func TestStaleChannelsAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.listen("kept", Own)
		for i := range maxStale + 10 {
			b.visit(strconv.Itoa(i), Own)
		}
		require.Less(t, len(b.channelsAfter(0)), 20)
	})
}

func TestAFailedReplacementKeepsTheOldConnection(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		heard, _ := b.listen("kept", Own)
		b.visit("stale", Own)
		b.errorReply.Store(new("BUSY"))
		require.Len(t, b.channelsAfter(maxStaleAge+10*time.Second), 2)
		require.Less(t, b.dials.Load(), int64(15))
		b.redis.Publish("kept", "news")
		b.errorReply.Store(nil)
		require.Equal(t, []string{"kept"}, b.channelsAfter(2*time.Second))
		require.Equal(t, []string{"", "news"}, drain(heard))
	})
}

func TestAPassingErrorIsTriedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.errorReply.Store(new("BUSY"))
		heard, _ := b.listen("job", Own)
		require.Empty(t, b.channelsAfter(time.Second))
		require.Empty(t, drain(heard))
		b.errorReply.Store(nil)
		b.channelsAfter(time.Second)
		require.Equal(t, []string{""}, drain(heard))
		require.Empty(t, b.log.String())
	})
}

func TestADeniedChannelIsWarnedOfOnceAndTriedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.errorReply.Store(new("NOPERM"))
		news := make(chan string, 100)
		b.Subscribe("notices", Notices, Listener{
			Hear: func(message string) { news <- "heard " + message },
			Deaf: func(deaf bool) { news <- "deaf " + strconv.FormatBool(deaf) },
		})
		b.channelsAfter(100*deniedPause + time.Second)
		require.Equal(t, []string{"deaf true"}, drain(news))
		require.Equal(t, 1, strings.Count(b.log.String(), "cannot subscribe"))
		require.EqualValues(t, 101, b.subscribes.Load())
		require.EqualValues(t, 2, b.dials.Load(), "the link's connection and the feed's")

		b.errorReply.Store(nil)
		require.Equal(t, []string{"notices"}, b.channelsAfter(deniedPause))
		require.Equal(t, []string{"deaf false", "heard "}, drain(news))
	})
}

func TestManyDeniedChannelsAreTriedAgainSlowly(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.errorReply.Store(new("NOPERM"))
		for i := range 1000 {
			b.listen(strconv.Itoa(i), Own)
		}
		b.channelsAfter(deniedPause + time.Second)
		before := b.subscribes.Load()
		b.channelsAfter(time.Minute)
		require.EqualValues(t, 60*100, b.subscribes.Load()-before)
	})
}

func TestADeniedChannelKeepsNoStaleOneFromGoing(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.visit("stale", Own)
		b.errorReply.Store(new("NOPERM"))
		b.listen("notices", Notices)
		require.Empty(t, b.channelsAfter(2*minLinger))
	})
}

func TestAServerThatDoesNotTrackIsAskedAgainButSeldom(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		heard, _ := b.listen("job", Key)
		b.channelsAfter(10 * time.Minute)
		require.Empty(t, drain(heard))
		require.Less(t, b.dials.Load(), int64(15))
		b.tracks.Store(true)
		b.channelsAfter(2 * time.Minute)
		require.Equal(t, []string{""}, drain(heard))
		require.Empty(t, b.log.String())
	})
}

func TestAKeyThatCannotBeReadIsDeafAndHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.tracks.Store(true)
		b.errorReply.Store(new("TRYAGAIN"))
		moving := make(chan string, 100)
		b.Subscribe("moving", Key, Listener{
			Hear: func(string) { moving <- "heard" },
			Deaf: func(deaf bool) { moving <- "deaf " + strconv.FormatBool(deaf) },
		})
		b.channelsAfter(5*retryPause + retryPause/2)
		require.Equal(t, []string{"deaf true"}, drain(moving))

		b.errorReply.Store(nil)
		other, _ := b.listen("other", Key)
		b.channelsAfter(keyPause)
		require.Equal(t, []string{""}, drain(other))
		b.channelsAfter(time.Minute)
		require.Equal(t, []string{"deaf false", "heard"}, drain(moving), "it has been read after all")
	})
}

func TestAProcessThatWaitsNowAndThenKeepsItsConnection(t *testing.T) {
	for name, c := range map[string]struct {
		kind    Kind
		notices bool
	}{"waits": {Own, false}, "waits and holds": {Own, true}, "tracks": {Key, false}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, b *bubble) {
				b.tracks.Store(true)
				if c.notices {
					b.listen("notices", Notices)
				}
				for range 100 {
					b.visit("job", c.kind)
					b.channelsAfter(2 * time.Second)
				}
				require.EqualValues(t, 3, b.dials.Load(), "the link's, the feed's, and one to learn by")
				require.NotContains(t, b.channelsAfter(5*time.Second), "job")
			})
		})
	}
}

func TestAFeedWithAWrongPasswordWarnsOnceAndDialsSeldom(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bubble) {
		b.listen("job", Own)
		b.redis.RequireAuth("changed") // the connections that are open stay so
		deaf := make(chan bool, 10)
		before := b.dials.Load()
		b.Subscribe("java", Redisson, Listener{Hear: func(string) {}, Deaf: func(is bool) { deaf <- is }})
		b.channelsAfter(35 * time.Second)
		require.True(t, <-deaf)
		require.LessOrEqual(t, b.dials.Load()-before, int64(12))
		require.Equal(t, 1, strings.Count(b.log.String(), "cannot connect"))
	})
}
