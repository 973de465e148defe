package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// behindARelease has callers arrive during a call, so that the next one is made for them all.
func (s *story) behindARelease(queue ...Request) (callers []*caller) {
	s.lock.cfg.MaxWaiters = len(queue) + 10
	s.unlock(s.hold(renewed))
	for _, req := range queue {
		callers = append(callers, s.arrive(req))
	}
	s.reply(store.Release, freed)
	return callers
}

// atDepth returns a queue that has last behind n plain waiters.
func atDepth(n int, last Request) (queue []Request) {
	for range n {
		queue = append(queue, renewed)
	}
	return append(queue, last)
}

func TestOneRequestSuitsAsManyWaitersAsCanFollow(t *testing.T) {
	plain := store.Want{Stake: store.Stake{TTL: lease30}}
	share := func(ttl time.Duration, least, permits, limit int) store.Want {
		return store.Want{Stake: store.Stake{TTL: ttl, Shared: true, Permits: permits}, Least: least, Limit: limit}
	}
	longer, longReader := leased(40*time.Second), reader
	longReader.Lease = longer.Lease
	for name, tt := range map[string]struct {
		turn  time.Duration
		queue []Request
		want  store.Want
	}{
		"tokens":           {0, []Request{fenced}, store.Want{Stake: plain.Stake, Tokens: tokensPerGrant}},
		"a minimum hold":   {0, []Request{{Lease: lease30, MinHold: time.Second}, longer}, plain},
		"too long a lease": {0, []Request{renewed, leased(time.Hour)}, plain},
		"another mode":     {0, []Request{renewed, longReader}, plain},
		"too far back":     {0, atDepth(lookAhead+1, longer), plain},
		"no turn":          {-1, []Request{reader, longReader}, share(longer.Lease, 0, 0, 0)},
		"the limit":        {0, []Request{permit(1, 3), permit(1, 3), permit(2, 3)}, share(lease30, 1, 2, 3)},
		"a lower limit":    {0, []Request{permit(1, 3), permit(1, 2)}, share(lease30, 1, 1, 3)},
		"a reader between": {0, []Request{permit(1, 3), reader, permit(1, 3)}, share(lease30, 1, 2, 3)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.lock.cfg.Turn = tt.turn
			s.behindARelease(tt.queue...)
			require.Equal(t, tt.want, s.expect(store.Acquire).Want)
		})
	}
}

func TestARefusalSpeaksOnlyForRequestsLikeItsOwn(t *testing.T) {
	for _, pair := range [][2]Request{{renewed, reader}, {permit(2, 3), permit(1, 3)}, {permit(1, 3), permit(1, 5)}} {
		s := newStory(t)
		first, _ := s.refuse(pair[0])
		s.arrive(pair[1])
		s.isSilent()
		s.send(Withdrawn{first.Claim})
		s.expect(store.Acquire)
	}
	s := newStory(t)
	s.refuse(renewed)
	s.arrive(resuming)
	require.NotZero(t, s.expect(store.Acquire).Since)
}

func TestATryThatComesToTheFrontAsksAtOnce(t *testing.T) {
	s := newStory(t)
	waiter, _ := s.refuse(renewed)
	s.send(Woken{})
	first := s.arrive(trying(resuming))
	s.arrive(try)
	s.send(Withdrawn{waiter.Claim})
	s.send(Withdrawn{first.Claim})
	s.reply(store.Acquire, refusal)
	s.expect(store.Acquire)
}

func TestAPermitThatIsGivenBackDoesNotWaitForTheRecheck(t *testing.T) {
	s := newStory(t)
	first := s.hold(permit(1, 3))
	s.refuse(permit(3, 3))
	s.unlock(first)
	require.Equal(t, store.Passing, s.expect(store.Acquire).Class)
}

func TestOnlyTheSameCallOverAgainWaitsOutAPause(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.send(Noticed{})
	s.fail(store.Renew, errRefused)
	s.unlock(c)
	s.reply(store.Release, freed)

	c = s.arrive(renewed)
	s.fail(store.Acquire, errTimeout)
	s.isSilent()
	s.send(Withdrawn{c.Claim})
	s.reply(store.Release, freed)

	s.hold(reader)
	s.pass(minTurn)
	s.arrive(trying(reader))
	s.send(Noticed{})
	s.fail(store.Acquire, errRefused)
	s.isSilent()
}

func TestASecondSplitVoteIsFollowedByAPauseThoughItsUndoingWakes(t *testing.T) {
	for _, req := range []Request{renewed, try} {
		s := newStory(t)
		s.arrive(req)
		s.reply(store.Acquire, split)
		s.pass(firstPause)
		s.send(Woken{})
		s.reply(store.Acquire, store.Reply{Outcome: store.Split, Wait: lease30})
		s.isSilent()
		require.Equal(t, !req.Try, s.lock.Listens(store.Own))
		s.pass(2 * firstPause)
		s.expect(store.Acquire)
	}
}

func TestOneCallIsInFlightAndIsRecalledOnlyForAReason(t *testing.T) {
	s := newStory(t)
	s.refuse(renewed)
	s.send(Woken{})
	s.send(Woken{}) // that call is urgent already
	s.reply(store.Acquire, evictable)
	s.pass(time.Second)
	s.send(Ticked{}) // nothing is due behind the check
	require.Zero(t, s.recalls)

	s.send(Noticed{})
	s.pass(lease30 / 2)
	require.Equal(t, 1, s.recalls, "it had been sent")
	s.reply(store.Renew, granted)
	s.send(Noticed{})
	require.Equal(t, 1, s.recalls, "a renewal gives way to nothing")
	s.expect(store.Renew)
}

func TestARecheckIsNoCheckOfAKey(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.reply(store.Acquire, store.Reply{Outcome: store.Refused, Wait: lease30, Evictable: true})
	s.send(Noticed{})
	s.isSilent()
	s.pass(time.Second)
	s.send(Ticked{})
	require.Zero(t, s.recalls)
	s.send(Withdrawn{c.Claim})
	s.send(Ticked{})
	require.Equal(t, 1, s.recalls)
}

func TestAnUnsentRenewalGoesWithItsHolder(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.queueing = true
	s.send(Noticed{})
	s.unlock(c)
	s.expect(store.Release)
}

func TestCallsSayWhichGrantTheyRestOn(t *testing.T) {
	s := newStory(t)
	first := s.hold(permit(1, 3))
	since := s.lock.Serial()
	s.arrive(permit(1, 3))
	require.Equal(t, since, s.reply(store.Acquire, permits(2)).Since)
	var taken *Taken
	require.ErrorAs(t, <-s.arrive(try).answers, &taken)
	require.Equal(t, store.Owner("", since), taken.Owner)
	s.unlock(first)
	require.Equal(t, since, s.reply(store.Release, freed).Since)

	s = newStory(t)
	s.unlock(s.hold(minHold))
	require.Equal(t, s.lock.Serial(), s.expect(store.Release).Since)
}

func TestANoticeCountsThoughItOvertakesTheGrant(t *testing.T) {
	s := newStory(t)
	s.arrive(fixed(time.Hour))
	s.send(Noticed{})
	s.reply(store.Acquire, granted)
	require.False(t, s.fail(store.Renew, errTimeout).Alert)
	require.Equal(t, 1, s.incidents[RenewalFailed])
	s.pass(firstPause)
	s.reply(store.Renew, gone)
}

func TestARedlockGrantIsRevisitedOnce(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Redlock, s.lock.cfg.Turn = true, time.Minute
	s.hold(renewed)
	require.Equal(t, s.now.add(bareMajority), s.lock.tenure.turnEnd)
	s.pass(bareMajority)
	s.reply(store.Renew, granted)
	s.isSilent()
}

func TestListeningLingersAfterTheLastWaiter(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.fail(store.Acquire, errRefused)
	require.False(t, s.lock.Idle())
	s.pass(firstPause)
	s.reply(store.Acquire, refusal)
	s.send(Withdrawn{c.Claim})
	s.reply(store.Release, freed)
	require.False(t, s.lock.Idle())

	s.arrive(renewed)
	s.pass(2 * linger)
	require.True(t, s.lock.Listens(store.Own))
	s.send(Closing{})
	require.False(t, s.lock.Listens(store.Own))
	require.False(t, s.lock.Idle(), "its call may yet be granted")
	s.answered(s.arrive(renewed), errs.ErrClosed)
}
