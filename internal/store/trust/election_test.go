package trust_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestTheHighestEpochWins(t *testing.T) {
	s := settled(t, trio...)
	term := s.Choose(s.now).Term
	s.agree("new", 1, "c")
	s.agree("old", 0, "a", "b")
	require.Equal(t, trust.Choice{Addr: "new", NamedBy: "c", Epoch: 1, Term: term + 1}, s.Choose(s.now))
	s.admits(trust.Lock)
}

func TestAFailoverThatEndsAtTheSameAddressIsANewTerm(t *testing.T) {
	s := settled(t, trio...)
	term := s.Choose(s.now).Term
	s.agree("old", 2, "a")
	require.Equal(t, term+1, s.Choose(s.now).Term)
}

func TestTheMajorityDecidesWithinAnEpoch(t *testing.T) {
	s := begin(t, trio...)
	s.agree("other", 0, "a")
	s.wait(200 * time.Millisecond)
	s.uses("")
	s.agree("old", 0, "b", "c")
	s.uses("old")
}

func TestOnAnEvenSplitAProcessStaysAndANewOneWaits(t *testing.T) {
	for want, s := range map[string]*story{"old": settled(t, trio...), "": begin(t, trio...)} {
		s.during(10*time.Second, func() {
			s.agree("other", 0, "a")
			s.agree("old", 0, "b")
			s.silent("c")
		})
		s.uses(want)
	}
}

func TestASplitAtANewEpochDoesNotKeepTheOldPrimary(t *testing.T) {
	s := settled(t, trio...)
	s.during(5*time.Second, func() { s.silent(trio...) })
	s.hear("a", viewOf("a2", "ip", 1, "a2", "b2"))
	s.hear("b", viewOf("b2", "name", 1, "a2", "b2"))
	require.Contains(t, []string{"ip", "name"}, s.Choose(s.now).Addr)
}

func TestADissenterIsNotFollowedWhileTheRestAreAway(t *testing.T) {
	s := settled(t, "a")
	s.during(10*time.Second, func() {
		s.agree("other", 0, "a")
		s.silent("b", "c")
	})
	s.uses("old")
}

func TestMostOfTheGroupCanNameAnotherPrimaryWithNoFailover(t *testing.T) {
	s := settled(t, trio...)
	s.agree("other", 0, "a", "b")
	s.uses("other")
}

func TestASilentSentinelDelaysTheFirstChoiceOnlyAMoment(t *testing.T) {
	s := begin(t, trio...)
	s.agree("old", 0, "a", "b")
	s.uses("")
	s.wait(100 * time.Millisecond)
	s.uses("old")
}

func TestOneSentinelOfThreeIsEnoughAfterASecond(t *testing.T) {
	s := begin(t, trio...)
	s.agree("old", 0, "a")
	s.wait(999 * time.Millisecond)
	s.uses("")
	s.wait(time.Millisecond)
	s.uses("old")
}

func TestASentinelWithTwoAddressesHasOneVote(t *testing.T) {
	for _, id := range []string{"a", ""} { // with the right to its id, and without
		s := begin(t, "a.name", "b")
		dissent := viewOf("a", "other", 0, trio...)
		dissent.ID = id
		agreement := viewOf("b", "old", 0, trio...)
		if id == "" {
			agreement.ID = ""
		}
		s.during(2*time.Second, func() {
			s.hear("a.name", dissent)
			s.hear("b", agreement)
			s.hear("a", dissent)
			s.silent("c")
		})
		s.uses("")
	}
}

func TestAServerWithTwoNamesIsOneEvenWhileItsRunIDIsStale(t *testing.T) {
	s := begin(t, trio...)
	say := func(id, name, run string) {
		v := viewOf(id, name, 0, trio...)
		v.RunID = run
		s.hear(id, v)
	}
	say("a", "ip", "first")
	say("b", "name", "first")
	say("c", "name", "first")
	before := s.Choose(s.now)
	require.NotEmpty(t, before.Addr)

	for _, runs := range [][3]string{{"first", "second", "second"}, {"second", "", "first"}} {
		say("a", "ip", runs[0])
		say("b", "name", runs[1])
		say("c", "name", runs[2])
		require.Equal(t, before, s.Choose(s.now))
	}
}
