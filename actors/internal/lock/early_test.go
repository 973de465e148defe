package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

func refusalBy(owner string, outcome store.Outcome) store.Reply {
	return store.Reply{Outcome: outcome, Wait: time.Hour, Position: 7, Holder: store.Holder{Owner: owner}}
}

// nextAsk lets time pass until the lock asks again, refuses it, and returns how long that took.
func (s *story) nextAsk(reply store.Reply) time.Duration {
	began := s.now
	for len(s.calls) == 0 {
		s.pass(s.alarm.sub(s.now))
	}
	s.reply(store.Acquire, reply)
	return s.now.sub(began)
}

func (s *story) refuseFor(d time.Duration, reply store.Reply) (asks int) {
	for end := s.now.add(d); s.now < end; asks++ {
		s.nextAsk(reply)
	}
	return asks
}

func TestOnlyAWaiterThatExpectsNoMessageAsksEarly(t *testing.T) {
	for name, c := range map[string]struct {
		outcome store.Outcome
		deaf    []store.Channel
		early   bool
	}{
		"with messages":                      {store.Refused, nil, false},
		"behind Redisson":                    {store.Foreign, nil, false},
		"behind redsync":                     {store.Unannounced, nil, true},
		"with no channels":                   {store.Refused, []store.Channel{store.Own}, true},
		"behind Redisson, and deaf to it":    {store.Foreign, []store.Channel{store.Redisson}, true},
		"behind Redisson, which it can hear": {store.Foreign, []store.Channel{store.Own}, false},
	} {
		s, reply := newStory(t), refusalBy("a", c.outcome)
		s.arrive(renewed)
		s.reply(store.Acquire, reply)
		for _, channel := range c.deaf {
			s.send(Deafened{channel, true})
		}
		require.Equal(t, c.outcome == store.Foreign, s.lock.Listens(store.Redisson), name)
		if asks := s.refuseFor(10*time.Minute, reply); c.early {
			require.Greater(t, asks, 620, name)
			require.LessOrEqual(t, asks, 660, name)
		} else {
			require.Equal(t, 600, asks, name)
		}
	}
}

func TestEarlyAsksCountFromTheLastChangeAndNotFromTheStartOfTheWait(t *testing.T) {
	s, behind := newStory(t), refusalBy("a", store.Refused)
	s.arrive(renewed)
	s.reply(store.Acquire, behind)
	s.send(Deafened{store.Own, true})
	reserved, further := refusalBy("", store.Refused), refusalBy("", store.Refused)
	reserved.First = "c"
	further.First, further.Ahead = "d", 20

	for _, change := range []store.Reply{refusalBy("b", store.Refused), reserved, further} {
		s.refuseFor(time.Minute, behind)
		require.InDelta(t, time.Second, s.nextAsk(change), float64(time.Second/recheckSlots))
		require.Equal(t, minEarlyPause+time.Duration(change.Ahead)*pausePerPlace, s.nextAsk(change))
	}

	s.send(Deafened{store.Own, false})
	require.InDelta(t, time.Second, s.nextAsk(behind), float64(time.Second/recheckSlots))
}

func TestNamesThatAskedAtAboutTheSameTimeRecheckTogetherAndNeverLate(t *testing.T) {
	instants := map[Instant]bool{}
	for lag := time.Duration(0); lag < time.Second; lag += time.Millisecond {
		s := step{Lock: newStory(t).lock}
		sent := Instant(time.Minute + lag)
		due := s.recheckAfter(sent)
		require.LessOrEqual(t, due.sub(sent), time.Second)
		require.Greater(t, due.sub(sent), 990*time.Millisecond)
		instants[due] = true
	}
	require.Len(t, instants, recheckSlots)
}

func TestAWaiterThatCanAffordNoEarlyAskStillRechecks(t *testing.T) {
	s, reply := newStory(t), refusalBy("a", store.Unannounced)
	s.cannotAskEarly = true
	s.arrive(renewed)
	s.reply(store.Acquire, reply)
	require.Equal(t, time.Second, s.nextAsk(reply))

	s.cannotAskEarly = false
	require.Less(t, s.nextAsk(reply), time.Second/5)
}

func TestAnEarlyAskGoesLastAndOffersNoHeirThatCannotHear(t *testing.T) {
	s := newStory(t)
	_, first := s.refuse(renewed)
	require.True(t, first.Place.Heir)
	s.send(Deafened{store.Own, true})
	s.pass(minEarlyPause)
	ask := s.expect(store.Acquire)
	require.Equal(t, store.Checking, ask.Class)
	require.True(t, ask.Deaf)
	require.False(t, ask.Place.Heir)
}
