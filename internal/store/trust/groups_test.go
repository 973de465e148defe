package trust_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store/trust"
)

func TestTwoFromAnOldTemplateDoNotOutvoteANewerEpoch(t *testing.T) {
	pair := func(s *story) {
		s.hear("a", viewOf("a", "old", 0, "a", "b"))
		s.hear("b", viewOf("b", "old", 0, "a", "b"))
	}
	t.Run("for a new process", func(t *testing.T) {
		s := begin(t, trio...)
		pair(s)
		s.hear("c", viewOf("c", "new", 1))
		s.uses("new")
		pair(s)
		s.uses("new")
	})
	t.Run("if that answers late", func(t *testing.T) {
		s := begin(t, trio...)
		pair(s)
		s.wait(time.Second)
		s.uses("old")
		s.hear("c", viewOf("c", "new", 1))
		s.uses("new")
	})
	t.Run("if they answer late", func(t *testing.T) {
		s := begin(t, trio...)
		newer := viewOf("c", "new", 1)
		newer.Peers = []trust.Peer{{ID: "a before", Addr: "a"}, {ID: "b before", Addr: "b"}}
		s.hear("c", newer)
		s.wait(time.Second)
		s.uses("new")
		pair(s)
		s.uses("new")
	})
}

func TestASentinelIsStillOursWhenAllThatItListsHaveNewIDs(t *testing.T) {
	s := settled(t, trio...)
	v := viewOf("c", "new", 1)
	v.Peers = []trust.Peer{{ID: "a2", Addr: "a"}, {ID: "b2", Addr: "b"}}
	s.hear("c", v)
	s.uses("new")
}

func TestASentinelThatHasJoinedAnotherGroupIsNotOurs(t *testing.T) {
	s := settled(t, trio...)
	s.hear("c", viewOf("c", "theirs", 99, "c", "y", "z"))
	s.uses("old")
}

func TestAStrangerAtASentinelsAddressIsNotBelieved(t *testing.T) {
	for name, url := range map[string][]string{"a third of the URL": trio, "half of it": {"a", "c"}, "a learnt address": {"a"}} {
		t.Run(name, func(t *testing.T) {
			s := settled(t, url...)
			s.hear("c", strangerView())
			s.uses("old")
			s.during(time.Minute, func() {
				s.silent("a", "b")
				s.hear("c", strangerView())
			})
			s.uses("old")
			require.ElementsMatch(t, trio, s.Addrs())
		})
	}
}

func TestWithNoRightToIDsAStrangerIsKnownByItsList(t *testing.T) {
	s := begin(t, trio...)
	hear := func(addr string, v trust.View) {
		v.ID = ""
		s.hear(addr, v)
	}
	for _, id := range trio {
		hear(id, viewOf(id, "old", 0, trio...))
	}
	hear("c", viewOf("c", "old", 0)) // it has been reset
	for _, stranger := range []trust.View{strangerView(), viewOf("x", "theirs", 99)} {
		hear("c", stranger)
		s.uses("old")
	}
	hear("a", viewOf("a", "new", 1, trio...))
	s.uses("new")
}

func TestANewProcessGoesByMostOfTheURL(t *testing.T) {
	for _, stranger := range []trust.View{strangerView(), viewOf("x", "theirs", 99)} {
		s := begin(t, trio...)
		s.hear("c", stranger)
		s.hear("a", viewOf("a", "old", 0, "a", "b", "d"))
		s.hear("b", viewOf("b", "old", 0, "a", "b", "d"))
		s.wait(time.Second)
		s.uses("old")
	}
}

func TestANewProcessWaitsIfTheURLLeadsToTwoGroups(t *testing.T) {
	s := begin(t, "a", "c")
	s.agree("old", 0, "a")
	s.hear("c", strangerView())
	s.wait(time.Minute)
	s.uses("")
}

func TestAFirstChoiceByLessOfTheURLGivesWayToMost(t *testing.T) {
	s := begin(t, trio...)
	s.silent("a", "b")
	s.hear("c", strangerView())
	s.wait(time.Second)
	s.uses("theirs")
	s.agree("old", 0, "a", "b")
	s.uses("old")
	s.hear("c", strangerView())
	s.uses("old")
	require.ElementsMatch(t, trio, s.Addrs())
}

func TestStrangersAtMostOfTheURLDoNotDisplaceOneOfOurs(t *testing.T) {
	s := settled(t, trio...)
	s.hear("b", viewOf("y", "theirs", 99, "x", "y", "z"))
	s.hear("c", strangerView())
	s.uses("old")
}

func TestTheURLIntroducesAGroupOnlyOnceOursIsGone(t *testing.T) {
	s := settled(t, "a")
	s.agree("new", 5, trio...)
	anew := viewOf("x", "anew", 0, "x", "y", "z")
	s.hear("a", anew)
	s.uses("new")
	s.during(4*time.Second, func() {
		s.uses("new")
		s.silent("b", "c")
	})
	s.uses("anew")
	require.ElementsMatch(t, []string{"a", "y", "z"}, s.Addrs())
}

func TestAnAddressThatNobodyListsIsForgotten(t *testing.T) {
	s := settled(t, "a")
	s.during(5*time.Second, func() {
		s.hear("a", viewOf("a", "old", 0, "a", "b"))
		s.hear("b", viewOf("b", "old", 0, "a", "b"))
		s.silent("c")
	})
	require.Equal(t, []string{"a", "b"}, s.Addrs())
}

func TestAStrangerAtAnAddressThatIsForgottenVouchesForNothing(t *testing.T) {
	s := settled(t, "a")
	s.hear("a", viewOf("a", "old", 0, "a", "b"))
	s.hear("b", viewOf("b", "old", 0, "a", "b"))
	s.Restarted(s.now)
	s.hear("c", strangerView())
	s.holdsBack(trust.Lock)
}
