package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

// Stories of callers that come and go while a call is in flight. The simulation found each.

// The margin of a key is 1% of all its time, and so 9 ms of this one by the end.
func TestAHandoffDuringACheckInNeverGivesAShortLease(t *testing.T) {
	for name, short := range map[string]Request{"fixed": fixed(60 * time.Millisecond), "renewed": leased(20 * time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.lock.cfg.Turn = time.Minute
			s.lock.cfg.Lease = 3 * time.Second
			first := s.hold(renewed)
			s.pass(900 * time.Millisecond)
			second := s.arrive(short)
			s.unlock(first)
			s.answered(second, nil)
			checkIn := s.expect(store.Renew)
			require.Equal(t, short.Lease, checkIn.Keep.TTL)

			third := s.arrive(short)
			s.unlock(second)
			s.waits(third)
			s.answer(checkIn, granted, nil)
			s.reply(store.Acquire, granted)
			s.answered(third, nil)
			require.Equal(t, validFor(short.Lease), third.deadline.sub(s.now))
		})
	}
}

func TestAHoldThatIsHandedOffDuringARenewalGetsItsOwnExpiry(t *testing.T) {
	s := newStory(t)
	first := s.inherit(renewed)
	s.send(Noticed{})
	renewal := s.expect(store.Renew)
	require.Equal(t, lease30, renewal.Keep.TTL)

	second := s.arrive(leased(3 * time.Second))
	s.unlock(first)
	s.answered(second, nil)
	renewal = s.answer(renewal, granted, nil)
	s.pass(maxTurn)
	checkIn := s.expect(store.Renew)
	require.Greater(t, checkIn.Serial, renewal.Serial)
	require.Equal(t, 3*time.Second, checkIn.Keep.TTL)
}

func TestAHoldThatIsHandedOffDuringACheckInGetsItsOwnNote(t *testing.T) {
	for name, err := range map[string]error{"confirmed": nil, "unanswered": errTimeout} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			opener := s.hold(renewed)
			first := s.arrive(noted(renewed))
			s.unlock(opener)
			s.send(Noticed{})
			stale := s.expect(store.Renew)
			require.Equal(t, "a note", stale.Note)

			second := s.arrive(renewed)
			s.unlock(first)
			s.answered(second, nil)
			stale = s.answer(stale, granted, err)
			s.pass(maxTurn)
			checkIn := s.expect(store.Renew)
			require.Empty(t, checkIn.Note)
			require.Greater(t, checkIn.Serial, stale.Serial, "only a new serial changes a note")
		})
	}
}

func TestAWakeOutlivesItsWaitersWhileTheirCallIsInFlight(t *testing.T) {
	s := newStory(t)
	first, _ := s.refuse(renewed)
	s.send(Woken{})
	stale := s.expect(store.Acquire)
	s.send(Woken{}) // by the release that came just after it
	s.send(Withdrawn{first.Claim})
	second := s.arrive(renewed)
	s.answer(stale, refusal, nil)
	s.reply(store.Acquire, granted)
	s.answered(second, nil)
}
