package trust_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store/trust"
)

var everyNeed = []trust.Need{trust.Lock, trust.Ping, trust.Read, trust.Release, trust.Renewal, trust.UrgentRenewal}

// cutOff has no sentinel answer, and the primary show some replicas. It returns after how long that deposes it, or 0.
func (s *story) cutOff(d time.Duration, look func() bool) (deposedAfter time.Duration) {
	began := s.now
	s.during(d, func() {
		s.silent(trio...)
		if look() {
			require.Zero(s, deposedAfter, "holds are lost only once")
			deposedAfter = s.now.Sub(began)
		}
	})
	return deposedAfter
}

func TestAPrimaryWithNoProofIsDeposedBeforeAFailover(t *testing.T) {
	for name, lags := range map[string][]time.Duration{"no replica": nil, "fewer than before": {0}} {
		t.Run(name, func(t *testing.T) {
			s := settled(t, trio...)
			require.Equal(t, 9*time.Second, s.cutOff(time.Minute, func() bool { return s.look(lags...) }))
			s.rejects(everyNeed...)
			s.agree("old", 0, "a")
			s.admits(everyNeed...)
		})
	}
}

func TestAPrimaryHasAtLeastFourSecondsWithNoProof(t *testing.T) {
	s := settled(t, trio...)
	hasty := viewOf("a", "old", 0, trio...)
	hasty.DownAfter = time.Second
	s.hear("a", hasty)
	require.Equal(t, 4*time.Second, s.cutOff(time.Minute, func() bool { return s.look() }))
}

func TestASentinelInAMinorityDoesNotVouch(t *testing.T) {
	s := settled(t, trio...)
	alone := viewOf("a", "old", 0, trio...)
	for i := range alone.Peers {
		alone.Peers[i].Silence = 2 * time.Second
	}
	s.during(10*time.Second, func() {
		s.hear("a", alone)
		s.silent("b", "c")
		s.look()
	})
	s.rejects(trust.Lock)
}

func TestASentinelThatHasBeenResetDoesNotExcuseTheReplicas(t *testing.T) {
	s := begin(t, trio...)
	s.agree("old", 0, trio...)
	reset := viewOf("a", "old", 0)
	reset.Replicas = 0
	s.hear("a", reset)
	require.Positive(t, s.cutOff(time.Minute, s.lookDenied))
}

func TestACountFromTheStartOfAPartitionIsNotKept(t *testing.T) {
	s := settled(t, trio...)
	s.look(0)
	s.wait(time.Second)
	s.agree("old", 0, "a") // it has yet to miss its peers
	require.Positive(t, s.cutOff(time.Minute, func() bool { return s.look(0) }))
}

func TestAHoldOutlastsAPartitionThatIsTooShortForAFailover(t *testing.T) {
	s := settled(t, trio...)
	for range 3 {
		require.Zero(t, s.cutOff(9*time.Second, func() bool { return s.look() }))
		s.admits(everyNeed...)
		require.False(t, s.look(0, 0))
	}
}

func TestAHoldOutlastsTheLossOfAllSentinels(t *testing.T) {
	s := settled(t, trio...)
	require.Zero(t, s.cutOff(time.Minute, func() bool { return s.look(0, 2*time.Second) }))
	s.admits(everyNeed...)
}

func TestAHoldOutlastsTheLossOfAReplicaWhileOneSentinelIsReached(t *testing.T) {
	s := settled(t, trio...)
	s.during(time.Minute, func() {
		s.agree("old", 0, "a")
		s.silent("b", "c")
		require.False(t, s.look())
	})
	s.admits(everyNeed...)
}

func TestASilentPrimaryIsNotDeposed(t *testing.T) {
	s := settled(t, trio...)
	require.Zero(t, s.cutOff(time.Second, func() bool { return s.look() }))
	s.wait(time.Minute)
	require.False(t, s.look())
	s.admits(trust.Renewal)
	s.holdsBack(trust.Lock)
}

func TestWithNoINFOSentinelsThatRefuseConnectionsAreProof(t *testing.T) {
	refuse := func(s *story, addrs ...string) time.Duration {
		return s.cutOff(time.Minute, func() bool {
			for _, addr := range addrs {
				s.Miss(s.now, addr, true)
			}
			return s.lookDenied()
		})
	}
	require.Zero(t, refuse(settled(t, trio...), "a", "b"))
	require.Positive(t, refuse(settled(t, trio...), "a"))
	require.Positive(t, refuse(settled(t, "a", "dead", "gone", "retired"), "a", "dead", "gone", "retired"), "b and c can fail over")
}

func TestINFOIsAskedOftenOnlyWhileNoSentinelVouches(t *testing.T) {
	s := settled(t, trio...)
	s.look(0, 0)
	require.Equal(t, 2*time.Second, s.Interval(s.now, "a"))
	require.Greater(t, s.LookDue().Sub(s.now), s.Interval(s.now, "a"), "the next answer comes first")
	s.silent(trio...)
	require.Equal(t, 250*time.Millisecond, s.LookDue().Sub(s.now))
	require.Equal(t, 500*time.Millisecond, s.Interval(s.now, "a"))
}

func TestANewIncarnationKeepsItsHoldsButGrantsNothingUntilItIsNamed(t *testing.T) {
	s := settled(t, trio...)
	asked := s.now
	s.wait(time.Millisecond)
	s.Restarted(s.now)
	s.admits(trust.Renewal, trust.Release)
	s.Hear(s.now, asked, "a", viewOf("a", "old", 0, trio...))
	s.holdsBack(trust.Lock)
	s.silent(trio...)
	s.rejects(trust.Lock, trust.Ping)
	s.agree("old", 0, "a")
	s.admits(everyNeed...)
}

func trying(id, primary string) trust.View {
	v := viewOf(id, primary, 0, trio...)
	v.FailingOver = true
	return v
}

func TestAnAnnouncedFailoverHoldsCallsBack(t *testing.T) {
	ends := map[string]func(*story){
		"for three seconds":         func(s *story) { s.during(3*time.Second, func() { s.hear("a", trying("a", "old")) }) },
		"until it is given up":      func(s *story) { s.agree("old", 0, "a") },
		"until any names a new one": func(s *story) { s.agree("new", 1, "b") },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			s := settled(t, trio...)
			asked := s.now
			s.wait(time.Millisecond)
			s.Announce(s.now, "a")
			s.Hear(s.now, asked, "a", viewOf("a", "old", 0, trio...)) // it crossed the announcement
			s.agree("old", 0, "b")
			s.holdsBack(trust.Lock, trust.Read, trust.Release, trust.Renewal)
			s.admits(trust.UrgentRenewal)
			require.Equal(t, 100*time.Millisecond, s.Interval(s.now, "a"))
			end(s)
			s.admits(everyNeed...)
		})
	}
}

func TestAnAnnouncerMayHaveAnotherNameForThePrimary(t *testing.T) {
	s := settled(t, trio...)
	s.hear("a", trying("a", "old.name"))
	s.uses("old")
	s.holdsBack(trust.Lock)
}

func TestAProcessThatStartsInAFailoverHoldsCallsBack(t *testing.T) {
	s := begin(t, trio...)
	s.hear("a", trying("a", "old"))
	s.agree("old", 0, "b", "c")
	s.uses("old")
	s.holdsBack(trust.Lock)
}

func TestAStrangersFailoverHoldsNothingBack(t *testing.T) {
	s := settled(t, trio...)
	s.hear("c", strangerView())
	s.Announce(s.now, "c")
	s.admits(everyNeed...)
}
