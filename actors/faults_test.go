package actors

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var (
	gone      = store.Reply{Outcome: store.Lost}
	split     = store.Reply{Outcome: store.Split}
	evictable = store.Reply{Outcome: store.Done, Found: true, Evictable: true}
	resuming  = Request{Terms: renewed.Terms, Resumes: &store.Bar{Owner: "a transfer", TTL: time.Minute}}
)

func TestCallersBehindAnUnwrittenMinHoldSitOutOnlyThirtySeconds(t *testing.T) {
	s := newStory(t)
	s.unlock(s.hold(Request{Terms: Terms{Lease: lease30, MinHold: time.Hour}}))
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
	s.send(noticed{})
	x := newExtension(c, s.now, time.Minute)
	s.send(extended{x})
	s.reply(store.Renew, granted)
	require.Empty(t, x.result)
	s.reply(store.Renew, gone)
	require.ErrorIs(t, <-x.result, errs.ErrLost)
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
		require.Equal(t, store.Checking, s.reply(store.Renew, evictable).class)
		s.pass(time.Second / 2)
		require.Equal(t, dawn.add(time.Second), s.reply(store.Renew, gone).made)
		require.ErrorIs(t, c.check(s.now), errs.ErrLost)
	}
}

func TestAKeyThatWasHandedOverIsCheckedToo(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = time.Minute
	s.lock.cfg.Recheck = 10 * time.Second
	s.arrive(renewed)
	place := s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Evictable: true})
	s.pass(4 * time.Second)
	s.send(woken{place.Serial})
	s.pass(time.Second)
	s.expect(store.Renew)
}

func TestNothingWaitsBehindAnUnsentCheck(t *testing.T) {
	for _, urgent := range []func(*story){
		func(s *story) { s.pass(lease30 / 3) },
		func(s *story) { s.send(noticed{}) },
		func(s *story) { s.arrive(reader) },
	} {
		s := newStory(t)
		s.arrive(reader)
		s.reply(store.Acquire, evictable)
		s.queueing = true
		s.pass(time.Second)
		require.Equal(t, store.Checking, s.calls[0].class)
		urgent(s)
		require.Len(t, s.calls, 1)
		require.Equal(t, store.Holding, s.calls[0].class)
	}
}

func TestAFailedWaitSaysWhoWasInTheWay(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Process = "us"
	c := s.arrive(renewed)
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Holder: store.Holder{Owner: "first"}})
	s.send(woken{})
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Holder: store.Holder{Owner: "them:2", Note: "theirs"}})
	s.send(withdrawn{c})
	require.Equal(t, &Taken{Owner: "them:2", Note: "theirs"}, <-c.answers)
	s.reply(store.Release, freed)

	s.hold(Request{Terms: renewed.Terms, Note: "ours", Site: 42})
	want := &Taken{Owner: store.Owner("us", s.serial), Note: "ours", Local: true, Since: time.Time{}.Add(time.Duration(s.now)), Site: 42}
	require.Equal(t, want, <-s.arrive(try).answers)
}

func TestHolderIsTheOldestLocalHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		c := &Claim{Request: Request{Terms: renewed.Terms, Note: "ours", Site: 42}}
		require.NoError(t, r.Claim("job", c))
		require.NoError(t, <-c.Answer())
		holding, held := r.Holder("job")
		require.True(t, held)
		require.Equal(t, Holding{Key: "job", Note: "ours", Since: time.Now(), Site: 42}, holding)
		require.NoError(t, <-c.Release())
		_, held = r.Holder("job")
		require.False(t, held)
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestACancelThatPanicsStrandsNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry(slog.New(slog.DiscardHandler))
		c, told := claim(t, r, "job"), 0
		require.NoError(t, <-c.Answer())
		for range 3 {
			cancel := context.CancelCauseFunc(func(error) { told++; panic("a pooled context") })
			c.Bind(&cancel)
		}
		require.NoError(t, <-c.Release())
		require.Equal(t, 3, told)
		require.NoError(t, r.Close(t.Context()))
	})
}

func TestCallsThatAFreezeTimedOutAreNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := newRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		failAfter := func(d time.Duration) {
			a := &lockActor{registry: r}
			a.unread.Store(retired)
			c := &call{actor: a, made: r.now()}
			time.Sleep(d)
			c.Receive(store.Reply{}, errTimeout)
			c.Receive(store.Reply{}, errTimeout) // another of its flight
		}
		failAfter(time.Minute)
		time.Sleep(time.Hour)
		failAfter(time.Minute)
		require.Empty(t, log.String())
		failAfter(2 * time.Second)
		require.Equal(t, 1, strings.Count(log.String(), "a call to Redis failed"))
		require.NoError(t, r.Close(t.Context()))
	})
}
