package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

func TestARedissonWaiterGetsAHeadStart(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.listen("SUBSCRIBE", scripts.RedissonChannel(job))

	again := yield(2, 4)
	again.HeadStart = time.Second
	refusal := s.expect(store.Refused, "a", again) // though nobody is in the queue
	require.Equal(t, time.Second+time.Millisecond, refusal.Wait)
	require.Equal(t, []string{announcement}, s.last.messages)

	s.command("HSET", job, redissonOwner, "1")
	s.expire(job, lease)
	s.expect(store.Foreign, "a", from(refusal, take(6)))
	s.command("DEL", job)
	s.expect(store.Done, "a", from(refusal, take(8))) // the head start was used
}

func TestSharersStandBackForARedissonWaiter(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", waiting(share(2, 0, 0)))
	s.listen("SUBSCRIBE", scripts.RedissonChannel(job))
	s.expect(store.Refused, "b", waiting(share(2, 0, 0)))
}

func TestAPatternSubscriberGetsNoHeadStart(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.listen("PSUBSCRIBE", "*")
	again := yield(2, 4)
	again.HeadStart = time.Second
	s.expect(store.Done, "a", again)
}

func TestAReleaseIsAnnouncedOnTheChannelThatGoNames(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, name := range []string{job, "{user:1}:cart", "stray{"} {
		s.batch("a", forAll([]string{name}, take(2))...)
		s.batch("a", forAll([]string{name}, release(2))...)
		require.Equal(t, []string{"PUBLISH " + scripts.RedissonChannel(name) + " 0"}, s.last.messages)
	}
}
