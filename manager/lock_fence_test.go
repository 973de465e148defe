package manager_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
	"github.com/actorlock/actorlock/scripts"
)

func nextToken(t *testing.T, m *manager.Manager) int64 {
	t.Helper()
	h := lock(t, m, "job", manager.WithFence())
	unlockEach(t, h)
	return h.Fence()
}

// counterLives reports whether most servers will keep the counter for about that long.
func (s suite) counterLives(t *testing.T, want time.Duration) bool {
	t.Helper()
	agree := 0
	for _, c := range s.clients {
		seconds, err := c.Do(t.Context(), c.B().Ttl().Key(scripts.CounterKey(s.prefix+"job")).Build()).AsInt64()
		require.NoError(t, err)
		if (time.Duration(seconds)*time.Second - want).Abs() < time.Minute {
			agree++
		}
	}
	return agree > len(s.clients)/2
}

func (s suite) TokensRiseAcrossACounterThatExpires(t *testing.T) {
	m := s.open(t, manager.Config{FenceExpiry: time.Hour})
	counter := scripts.CounterKey(s.prefix + "job")
	first := nextToken(t, m)
	require.True(t, s.counterLives(t, time.Hour))

	s.doKey(t, "PEXPIRE", counter, "1800000") // as if half of its time had passed
	second := nextToken(t, m)
	require.Greater(t, second, first)
	require.True(t, s.counterLives(t, time.Hour))

	s.doKey(t, "PEXPIRE", counter, "0")
	require.Greater(t, nextToken(t, m), second)
}

func (s suite) CounterAheadOfTheClockLastsUntilTheClockHasPassedIt(t *testing.T) {
	m := s.open(t, manager.Config{FenceExpiry: time.Hour})
	ahead := time.Now().Add(5 * time.Hour).UnixMicro()
	majority := s
	majority.clients = s.clients[:len(s.clients)/2+1]
	majority.doKey(t, "SET", scripts.CounterKey(s.prefix+"job"), strconv.FormatInt(ahead, 10))
	require.Greater(t, nextToken(t, m), ahead)
	require.True(t, s.counterLives(t, 6*time.Hour))
}

func TestFenceExpiryNeedsNoFurtherRight(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t)
	do(t, server, documentedACL(t)...)
	url, counter := "redis://locks:PASSWORD@"+server.Addr(), scripts.CounterKey("app:job")
	first := nextToken(t, open(t, manager.Config{Prefix: "app:", FenceExpiry: time.Hour}, url))
	require.InDelta(t, 3600, number(t, server, "TTL", counter), 60)

	require.Greater(t, nextToken(t, open(t, manager.Config{Prefix: "app:"}, url)), first)
	require.Equal(t, -1, number(t, server, "TTL", counter), "by default it is kept for ever")
}

func TestFenceExpiryIsFromAnHourToAYear(t *testing.T) {
	for _, expiry := range []time.Duration{-1, time.Hour - 1, 366 * 24 * time.Hour} {
		_, err := manager.Open("localhost:1", manager.Config{FenceExpiry: expiry})
		requireOnly(t, err, manager.ErrInvalid)
		require.ErrorContains(t, err, "Config.FenceExpiry")
	}
}
