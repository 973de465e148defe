package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

func TestAWakeDuringTheFirstSplitVoteSparesThePause(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	s.send(Woken{})

	s.send(Woken{})
	s.reply(store.Acquire, split)
	require.Len(t, s.calls, 1)

	s.send(Woken{})
	s.reply(store.Acquire, split)
	require.Empty(t, s.calls, "rivals that split the vote again must not all come back at once")
	s.pass(maxPause)
	s.expect(store.Acquire)
}

func TestAFirstSplitVoteWithNoWakeIsFollowedByAPause(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.reply(store.Acquire, split)
	s.isSilent()
}

func TestATryLeavesTheTimeOfAVoteToEachRivalAhead(t *testing.T) {
	const vote = 100 * time.Millisecond
	s := newStory(t)
	s.arrive(try)
	s.pass(vote)
	s.reply(store.Acquire, store.Reply{Outcome: store.Split, Ahead: 2})
	s.pass(2 * vote)
	s.isSilent()
	s.pass(firstPause)
	s.expect(store.Acquire)
}

func TestATryWithManyRivalsAheadStillHasTimeToVoteAgain(t *testing.T) {
	for _, vote := range []time.Duration{400 * time.Millisecond, 700 * time.Millisecond} {
		s := newStory(t)
		s.arrive(try)
		s.pass(vote)
		s.reply(store.Acquire, store.Reply{Outcome: store.Split, Ahead: 4})
		s.pass(2 * firstPause)
		s.isSilent()

		// Its caller stops waiting after Timeout, and the second vote is as slow as the first.
		s.pass(s.lock.cfg.Timeout - 2*vote - 2*firstPause)
		s.expect(store.Acquire)
	}
}

func TestARedlockTenureThatEndsWithARefusedTryStillLeavesTheQueue(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Redlock = true
	holder := s.hold(reader)
	s.pass(bareMajority)
	renewal := s.expect(store.Renew)
	s.unlock(holder)
	late := s.arrive(try)
	s.answer(renewal, granted, nil)
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Found: true})
	s.answered(late, errs.ErrNotAcquired)
	s.reply(store.Release, freed)
	s.isIdle()
}
