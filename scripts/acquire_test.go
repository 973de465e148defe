package scripts_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/scripts"
)

func TestARefusalNamesTheHolderAndItsTime(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	noted := take(2)
	noted.Note = "why"
	s.expect(store.Done, "ab", noted)
	s.pass(time.Second)
	for _, request := range []store.Request{take(4), waiting(take(6)), share(8, 0, 0)} {
		refusal := s.expect(store.Refused, "a", request) // whose name is the start of the holder's
		require.Equal(t, store.Holder{Owner: "actorlock/ab:2", Note: "why"}, refusal.Holder)
		require.Equal(t, lease-time.Second+time.Millisecond, refusal.Wait)
		require.False(t, refusal.Found)
	}
}

func TestALateRequestLeavesALaterStakeAlone(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, stake := range []store.Request{take(6), share(6, 1, 2)} {
		s.reset(t)
		s.expect(store.Done, "a", stake)
		s.pass(time.Second)
		before := s.keys()
		s.expect(store.Refused, "a", take(2))
		s.expect(store.Lost, "a", renew(2, 4, time.Second))
		s.expect(store.Lost, "a", renewShare(2, 4, 1))
		s.expect(store.Lost, "a", release(4))
		require.Equal(t, before, s.keys())
	}
}

func TestPermitsAddUpToTheLimit(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 2, 5))
	s.pass(time.Second)
	s.expect(store.Done, "b", share(2, 2, 5))
	refusal := s.expect(store.Refused, "c", share(2, 2, 5))
	require.Equal(t, lease-time.Second+time.Millisecond, refusal.Wait, "until the first share expires")
	s.expect(store.Done, "c", share(4, 1, 5))

	s.pass(lease - time.Second)
	s.expect(store.Refused, "d", share(2, 3, 5))
	s.expect(store.Done, "d", share(4, 2, 5))
}

func TestASharedKeyLastsAsLongAsItsLatestShare(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 0, 0))
	brief := share(2, 0, 0)
	brief.Want.TTL = time.Second
	s.expect(store.Done, "b", brief)
	require.Equal(t, lease, s.ttl(job))
	s.expect(store.Done, "a", release(2))
	require.Equal(t, time.Second, s.ttl(job))
}

func TestNoTokenIsIssuedTwice(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var last int64
	for i, step := range []time.Duration{0, 0, 50 * time.Microsecond, time.Second, -time.Minute} {
		s.pass(step)
		fenced := take(int64(2 + 2*i))
		fenced.Want.Tokens = 100
		grant := s.expect(store.Done, "a", fenced)
		require.Greater(t, grant.FirstToken, last)
		require.Less(t, grant.LastToken-grant.FirstToken, fenced.Want.Tokens)
		last = grant.LastToken
	}
}

func TestOnlyItsHolderRaisesTheCounterAndNobodyLowersIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", take(2))
	s.expect(store.Done, "a", store.Request{Op: store.Fence, Serial: 2, Token: 70})
	s.expect(store.Done, "a", store.Request{Op: store.Fence, Serial: 2, Token: 60})
	s.expect(store.Lost, "b", store.Request{Op: store.Fence, Serial: 2, Token: 80})
	require.EqualValues(t, 70, s.number(s.command("GET", scripts.CounterKey(job))))
}

func TestATransferIsResumedOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	standIn := store.StandIn{Owner: "actorlock/a:X/transfer", TTL: time.Minute}
	resume := take(2)
	resume.Want.Resume = true
	resume.StandIn = standIn

	s.expect(store.Done, "a", take(2))
	s.expect(store.Done, "a", store.Request{Op: store.Transfer, Since: 2, Serial: 2, StandIn: standIn})
	require.Equal(t, []string{"job for 60000 ms: actorlock/a:X/transfer=1"}, s.keys())
	s.expect(store.Refused, "a", take(4))
	s.expect(store.Done, "b", resume)
	s.expect(store.Lost, "c", resume)
	s.expect(store.Done, "b", release(2))
	s.expect(store.Lost, "c", resume)

	s.expect(store.Done, "a", take(6))
	s.expect(store.Lost, "a", store.Request{Op: store.Transfer, Since: 8, Serial: 8, StandIn: standIn})
	require.Empty(t, s.keys(), "what an earlier grant left does not become a stand-in")
}

func TestAUserWhoMayNotSetAnExpiryLeavesNoLock(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.denied = []string{"PEXPIRE"}
	noted := take(2)
	noted.Note = "why"
	for _, request := range []store.Request{take(2), noted, share(2, 1, 2)} {
		require.ErrorContains(t, s.try("a", request).err, "NOPERM")
		require.Empty(t, s.keys())
	}
}

func TestARequestThatFailsStopsNoOther(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.command("SET", scripts.CounterKey("job0"), "many")
	s.command("SET", scripts.QueueKey("job1"), "no sorted set")
	fenced := take(2)
	fenced.Want.Tokens = 1
	var names []string
	for i := range 3 {
		names = append(names, job+strconv.Itoa(i))
	}
	answers := s.batch("a", forAll(names, fenced)...)
	require.ErrorIs(t, answers[0].err, errs.ErrInvalid)
	require.ErrorContains(t, answers[1].err, "WRONGTYPE")
	require.Equal(t, store.Done, answers[2].Outcome)
}

func TestAShareBelongsToOneProcess(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "1a", share(2, 1, 1))
	s.expect(store.Refused, "2a", share(4, 1, 1))
	s.expect(store.Lost, "2a", release(4))
	s.expect(store.Done, "1a", renewShare(2, 4, 1))
}

func TestALateCopyLowersNoShare(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	long := share(2, 2, 2)
	long.Want.TTL = time.Hour
	s.expect(store.Done, "a", long)
	before := s.keys()
	s.expect(store.Done, "a", renewShare(2, 2, 1))
	require.Equal(t, before, s.keys())
}

func TestTheFirstInLineLeavesPermitsForThoseBehindIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 6, 6))
	greedy := share(2, 6, 6)
	greedy.Want.Least = 1
	first := s.expect(store.Refused, "b", waiting(greedy))
	s.expect(store.Refused, "c", waiting(greedy))
	s.expect(store.Done, "a", release(2))

	greedy.Serial = 4
	require.Equal(t, 3, s.expect(store.Done, "b", from(first, greedy)).Permits)
	require.Equal(t, []string{wake("c", "0")}, s.last.messages, "it may fit beside that share")
}

func TestALockIsNotWrittenAmongShares(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.expect(store.Done, "a", share(2, 0, 0))
	s.expect(store.Lost, "b", restore(2))

	s.pass(lease) // the share has lapsed, and its key has this millisecond left
	s.expect(store.Done, "b", take(4))
	require.Equal(t, []string{"actorlock/b:4"}, s.fields())
}
