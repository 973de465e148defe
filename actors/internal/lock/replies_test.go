package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var (
	gone      = store.Reply{Outcome: store.Lost}
	split     = store.Reply{Outcome: store.Split}
	evictable = store.Reply{Outcome: store.Done, Found: true, Evictable: true}
	resuming  = Request{Lease: lease30, Resumes: &store.StandIn{Owner: "a transfer", TTL: time.Minute}}
)

func TestCallersBehindAnUnwrittenMinHoldSitOutOnlyThirtySeconds(t *testing.T) {
	s := newStory(t)
	s.unlock(s.hold(Request{Lease: lease30, MinHold: time.Hour}))
	waiter := s.arrive(renewed)
	for len(waiter.answers) == 0 && s.now.sub(dawn) < time.Minute {
		s.pass(maxPause)
		s.fail(store.Release, errRefused)
	}
	require.Equal(t, maxOutage, s.now.sub(dawn))
	s.answered(waiter, errRefused)
}

func TestAnExtensionNeedsACallMadeAfterIt(t *testing.T) {
	s := newStory(t)
	c := s.hold(fixed(time.Hour))
	s.send(Noticed{})
	x := s.extend(c, time.Minute)
	s.reply(store.Renew, granted)
	require.Empty(t, x)
	s.reply(store.Renew, gone)
	require.ErrorIs(t, <-x, errs.ErrLost)
}

func TestAMissingKeyIsALossOnlyWhileTheLeaseLasts(t *testing.T) {
	for took, want := range map[time.Duration]error{50 * time.Millisecond: errs.ErrLost, 150 * time.Millisecond: nil} {
		s := newStory(t)
		c := s.hold(fixed(200 * time.Millisecond))
		s.pass(100 * time.Millisecond)
		s.unlock(c)
		s.pass(took)
		s.reply(store.Release, gone)
		s.answered(c, want)
	}
}

func TestATicketIsUsedOnlyAfterARunOfSplitVotes(t *testing.T) {
	s := newStory(t)
	c := s.arrive(resuming)
	for range maxSplits + 1 {
		s.fail(store.Acquire, errRefused)
		s.pass(maxPause)
	}
	for range maxSplits + 1 {
		require.Empty(t, c.answers)
		s.reply(store.Acquire, split)
		s.pass(maxPause)
	}
	s.answered(c, errs.ErrLost)
}

func TestAKeyThatMayBeEvictedIsCheckedEveryHalfRecheck(t *testing.T) {
	for _, req := range []Request{renewed, fixed(time.Hour), reader} {
		s := newStory(t)
		c := s.arrive(req)
		s.reply(store.Acquire, evictable)
		s.pass(time.Second / 2)
		require.Equal(t, store.Checking, s.reply(store.Renew, evictable).Class)
		s.pass(time.Second / 2)
		require.Equal(t, dawn.add(time.Second), s.reply(store.Renew, gone).Made)
		require.ErrorIs(t, c.err(s.now), errs.ErrLost)
	}
}

func TestAnInheritedKeyIsCheckedToo(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = time.Minute
	s.lock.cfg.Recheck = 10 * time.Second
	s.arrive(renewed)
	place := s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Evictable: true})
	s.pass(4 * time.Second)
	s.send(Woken{place.Serial})
	s.pass(time.Second)
	s.expect(store.Renew)
}

func TestNothingWaitsBehindAnUnsentCheck(t *testing.T) {
	for _, urgent := range []func(*story){
		func(s *story) { s.pass(lease30 / 3) },
		func(s *story) { s.send(Noticed{}) },
		func(s *story) { s.arrive(reader) },
	} {
		s := newStory(t)
		s.arrive(reader)
		s.reply(store.Acquire, evictable)
		s.queueing = true
		s.pass(time.Second)
		require.Equal(t, store.Checking, s.calls[0].Class)
		urgent(s)
		require.Len(t, s.calls, 1)
		require.Equal(t, store.Holding, s.calls[0].Class)
	}
}

func TestAFailedWaitSaysWhoWasInTheWay(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Process = "us"
	c := s.arrive(renewed)
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Holder: store.Holder{Owner: "first"}})
	s.send(Woken{})
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Holder: store.Holder{Owner: "them:2", Note: "theirs"}})
	s.send(Withdrawn{c.Claim})
	require.Equal(t, &Taken{Owner: "them:2", Note: "theirs"}, <-c.answers)
	s.reply(store.Release, freed)

	s.hold(Request{Lease: lease30, Note: "ours", Site: Site{42}})
	want := &Taken{Owner: store.Owner("us", s.lock.Serial()), Note: "ours", Local: true, Since: epoch.Add(time.Duration(s.now)), Site: Site{42}}
	require.Equal(t, want, <-s.arrive(try).answers)
}
