package scripts_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

func TestTheNextInLineHearsOfAShortLease(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	first := s.expect(store.Refused, "b", waiting(take(2)))
	s.expect(store.Refused, "c", waiting(take(2)))
	s.expect(store.Done, "a", release(2))

	brief := from(first, take(4))
	brief.Want.TTL = time.Second
	s.expect(store.Done, "b", brief)
	require.Equal(t, []string{wake("c", "0")}, s.last.messages, "or c would sleep past the end of that lease")
}

func TestAShorterPlaceNeverShortensTheQueue(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", waiting(take(2)))
	brief := take(2)
	brief.Place.Patience = time.Second
	s.expect(store.Refused, "c", brief)
	require.GreaterOrEqual(t, s.ttl(scripts.QueueKey(job)), patience)
}

func TestAnEarlierPositionGoesFirst(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	first := s.expect(store.Refused, "b", waiting(take(2)))
	s.pass(patience + time.Second) // b's place lapses
	second := s.expect(store.Refused, "c", waiting(take(2)))
	s.expect(store.Done, "a", release(2))
	s.expect(store.Refused, "d", waiting(take(2)))
	s.expect(store.Done, "b", from(first, take(4)))
	s.expect(store.Refused, "c", from(second, take(4)))
}

func TestAnHeirIsHandedOnlyAKeyThatNobodyHas(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 0, 0))
	s.expect(store.Done, "b", share(2, 0, 0))
	s.expect(store.Refused, "c", heir(take(8)))
	s.expect(store.Done, "a", release(2))
	require.Equal(t, []string{wake("c", "0")}, s.last.messages)
	require.NotContains(t, s.fields(), "actorlock/c:8")

	s.pass(time.Second)
	s.expect(store.Done, "b", release(2))
	require.Contains(t, s.last.messages, wake("c", "8"))
	require.Equal(t, []string{"job for 2000 ms: actorlock/c:8=1"}, s.keys(), "for what is left of its place")
}

func TestAWaiterCutsThePlacesThatTheClockHasProlonged(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", heir(take(8)))
	refusal := s.expect(store.Refused, "c", waiting(take(2)))
	s.pass(-time.Hour)
	s.expect(store.Refused, "c", from(refusal, take(4)))
	require.Equal(t, []string{wake("b", "0")}, s.last.messages)
	require.Equal(t, -s.now.Add(patience).UnixMicro(), s.score("~actorlock/b"))

	s.expect(store.Done, "a", release(2))
	require.Equal(t, absent, s.ttl(job), "b counts on the hour, so it is no heir until it has asked again")
}

func TestANewcomerGoesToTheBackThoughTheClockHasGoneBack(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	first := s.expect(store.Refused, "b", waiting(take(2)))
	s.pass(-time.Second)
	deaf := waiting(take(2))
	deaf.Deaf = true
	second := s.expect(store.Refused, "c", deaf)
	require.Greater(t, second.Position, first.Position)
	require.Equal(t, 1, second.Ahead)
}

func TestAWaiterThatGivesUpLeavesTheQueue(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", heir(take(2)))
	s.expect(store.Lost, "b", release(2))
	require.Empty(t, s.members())
}

func TestTheEndOfATurnWakesTheFirstInLineThoughTheKeyHasExpired(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Refused, "b", waiting(take(2)))
	s.expect(store.Done, "a", renew(2, 4, time.Second)) // sooner than b was told
	s.pass(2 * time.Second)
	s.expect(store.Refused, "a", yield(2, 6))
	require.Equal(t, []string{wake("b", "0")}, s.last.messages)
}
