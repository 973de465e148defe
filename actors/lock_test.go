package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A story steps one lock by hand, and plays Redis and the clock for it.
type story struct {
	*testing.T
	lock      *lock
	now       time.Time
	alarm     time.Time
	calls     []*call // that expect has yet to see
	serial    int64
	listening [2]bool
}

const lease = 30 * time.Second

var (
	renewed = Request{Terms: Terms{Lease: lease}}
	try     = Request{Terms: renewed.Terms, Try: true}
	grant   = store.Reply{Held: true, Found: true}
	refusal = store.Reply{Wait: lease, Ticket: 7}
	freed   = store.Reply{Found: true}
)

func newStory(t *testing.T) *story {
	s := &story{T: t, now: epoch}
	s.lock = &lock{host: s, cfg: &Config{Recheck: time.Second, Timeout: 2 * time.Second, MaxWaiters: 100}}
	return s
}

func (s *story) start(c *call)                        { s.calls = append(s.calls, c) }
func (s *story) setAlarm(at time.Time)                { s.alarm = at }
func (s *story) listen(c store.Channel, on bool)      { s.listening[c] = on }
func (s *story) nextSerial(time.Time) int64           { s.serial++; return s.serial }
func (s *story) jitter(d time.Duration) time.Duration { return d }
func (s *story) report(incident)                      {}

func (s *story) send(e event) { s.lock.step(s.now, e) }

// pass lets time go by, with the ticks that fall in it.
func (s *story) pass(d time.Duration) {
	end := s.now.Add(d)
	for !s.alarm.IsZero() && !s.alarm.After(end) {
		s.now = later(s.now, s.alarm)
		s.send(ticked{})
	}
	s.now = end
}

func (s *story) arrive(req Request) *Claim {
	c := newClaim(req)
	s.send(arrived{c})
	return c
}

func (s *story) unlock(c *Claim) {
	c.surrender(s.now)
	s.send(unlocked{c})
}

// expect returns the one call that has been made, which must be op.
func (s *story) expect(op store.Op) *call {
	s.Helper()
	require.Len(s, s.calls, 1)
	c := s.calls[0]
	require.Equal(s, op, c.Op)
	s.calls = nil
	return c
}

func (s *story) reply(op store.Op, reply store.Reply) *call {
	s.Helper()
	c := s.expect(op)
	s.send(replied{c, reply, nil})
	return c
}

func (s *story) fail(op store.Op, err error) {
	s.Helper()
	s.send(replied{s.expect(op), store.Reply{}, err})
}

func (s *story) answered(c *Claim, want error) {
	s.Helper()
	require.Len(s, c.answers, 1)
	require.ErrorIs(s, <-c.answers, want)
}

func (s *story) hold(req Request) *Claim {
	s.Helper()
	c := s.arrive(req)
	s.reply(store.Acquire, grant)
	s.answered(c, nil)
	return c
}

func (s *story) isIdle() {
	s.Helper()
	require.Empty(s, s.calls)
	require.True(s, s.lock.idle())
}

func TestNoContentionIsTwoCalls(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	require.Empty(t, c.answers, "Unlock waits until the lock is free")
	s.reply(store.Release, freed)
	s.answered(c, nil)
	s.isIdle()
}

func TestValidityCountsFromTheRequest(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.pass(time.Second)
	s.reply(store.Acquire, grant)
	require.Equal(t, epoch.Add(lease-302*time.Millisecond), c.deadline)

	s.pass(10 * time.Second)
	renewal := s.reply(store.Renew, grant)
	require.Equal(t, epoch.Add(lease/3), renewal.sent)
	require.Equal(t, renewal.sent.Add(lease-302*time.Millisecond), c.deadline)
}

func TestALostHoldNeverComesBack(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.pass(validFor(lease))
	s.reply(store.Renew, grant)
	require.ErrorIs(t, c.check(s.now), errs.ErrLost)

	s.pass(lease - validFor(lease))
	s.reply(store.Release, freed)
	s.isIdle()
}

func TestRenewalOutlastsAFaultThatEndsJustInTime(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	for c.deadline.Sub(s.now) > 20*time.Millisecond {
		if s.pass(time.Millisecond); len(s.calls) > 0 {
			s.fail(store.Renew, errRefused)
		}
	}
	s.pass(15 * time.Millisecond)
	s.reply(store.Renew, grant)
	s.pass(time.Second)
	require.NoError(t, c.check(s.now))
}

func TestATurnIsHandoffsAndThenOneCall(t *testing.T) {
	s := newStory(t)
	first := s.hold(renewed)
	second, third := s.arrive(renewed), s.arrive(renewed)
	s.pass(minTurn - 1)
	s.unlock(first)
	s.answered(first, nil)
	s.answered(second, nil)
	require.Empty(t, s.calls)

	s.pass(1)
	s.unlock(second)
	pass := s.reply(store.Acquire, store.Reply{Found: true, Wait: lease, Ticket: 9})
	require.Zero(t, pass.Ticket, "it goes to the back")
	s.answered(second, nil)
	require.Empty(t, third.answers)
}

func TestATurnGrowsWithTheRoundTrip(t *testing.T) {
	for rtt, turn := range map[time.Duration]time.Duration{0: minTurn, 2 * time.Millisecond: 20 * time.Millisecond, time.Second: maxTurn} {
		s := newStory(t)
		s.arrive(renewed)
		s.pass(rtt)
		s.reply(store.Acquire, grant)
		require.Equal(t, turn, s.lock.tenure.turnEnd.Sub(s.now))
	}
}

func TestOneSlowReplyBuysNoLongTurn(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.pass(100 * time.Microsecond)
	s.reply(store.Acquire, refusal)
	s.send(woken{})
	s.pass(20 * time.Millisecond)
	s.reply(store.Acquire, grant)
	require.Equal(t, minTurn, s.lock.tenure.turnEnd.Sub(s.now))
}

func TestNoHandoffOfALeaseInDoubt(t *testing.T) {
	s := newStory(t)
	s.lock.cfg.Turn = time.Hour
	first, second := s.hold(renewed), s.arrive(renewed)
	s.pass(validFor(lease) - 1)
	first.surrender(s.now)
	s.now = s.now.Add(1) // the process is paused on the way to the mailbox
	s.send(unlocked{first})
	require.Empty(t, second.answers)
}

func TestAHandoffNeedsATokenToGive(t *testing.T) {
	s := newStory(t)
	fenced := Request{Terms: Terms{Lease: lease, Fenced: true}}
	first, second, third := s.arrive(fenced), s.arrive(fenced), s.arrive(fenced)
	s.reply(store.Acquire, store.Reply{Held: true, FirstToken: 10, LastToken: 11})
	s.answered(first, nil)
	s.unlock(first)
	s.answered(second, nil)
	s.unlock(second)
	s.reply(store.Acquire, store.Reply{Held: true, Found: true, FirstToken: 50, LastToken: 60})
	require.Equal(t, []int64{10, 11, 50}, []int64{first.token, second.token, third.token})
}

func TestAGrantThatNobodyWantsIsUndone(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.send(withdrawn{c})
	s.answered(c, ErrNoAnswer)
	acquire := s.reply(store.Acquire, grant)
	require.Equal(t, acquire.Serial, s.reply(store.Release, freed).Serial)
	s.isIdle()
}

func TestAReplyToAnEarlierCallIsIgnored(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	first := s.expect(store.Acquire)
	s.send(replied{first, store.Reply{}, errTimeout})
	s.pass(time.Second)
	require.Greater(t, s.expect(store.Acquire).Serial, first.Serial)
	s.send(replied{first, grant, nil})
	require.Empty(t, c.answers)
}

func TestAWakeDuringAnAttemptIsNotForgotten(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	require.Equal(t, [2]bool{store.Own: true}, s.listening)
	s.send(woken{}) // subscribed
	s.send(woken{}) // released, after the attempt in flight ran
	s.reply(store.Acquire, refusal)
	require.Equal(t, refusal.Ticket, s.reply(store.Acquire, grant).Ticket)
	s.answered(c, nil)

	s.pass(linger)
	require.Zero(t, s.listening, "nobody waits")
}

func TestAWaiterSleepsUntilTheRecheckOrTheExpiry(t *testing.T) {
	s := newStory(t)
	s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	require.Equal(t, s.now.Add(time.Second), s.alarm)
	s.pass(time.Second)
	c := s.reply(store.Acquire, store.Reply{Wait: 5 * time.Millisecond})
	require.Equal(t, s.now.Add(5*time.Millisecond), s.alarm)
	require.Less(t, c.Patience, 2*time.Second, "a dead process blocks others for less than two rechecks")
}

func TestTriesShareOneAttemptAndItsOutcome(t *testing.T) {
	s := newStory(t)
	first, second, third := s.arrive(try), s.arrive(try), s.arrive(try)
	require.Zero(t, s.reply(store.Acquire, refusal).Patience, "a try does not queue")
	s.answered(first, errs.ErrNotAcquired)
	s.fail(store.Acquire, errRefused) // they came after the first was sent, so they get their own
	s.answered(second, errs.ErrUnavailable)
	s.answered(third, errs.ErrUnavailable)
	s.isIdle()
}

func TestWaitersSitOutThirtySecondsOfFaults(t *testing.T) {
	s := newStory(t)
	first, second := s.arrive(renewed), s.arrive(renewed)
	for len(first.answers) == 0 {
		s.pass(500 * time.Millisecond)
		s.fail(store.Acquire, errRefused)
	}
	require.Equal(t, maxOutage, s.now.Sub(epoch))
	s.answered(first, errRefused)
	s.answered(second, errRefused)
	s.isIdle()
}

func TestASilentRedisIsNotCalledBusy(t *testing.T) {
	s := newStory(t)
	c := s.arrive(renewed)
	s.reply(store.Acquire, refusal)
	s.pass(1500 * time.Millisecond) // the recheck has had no reply for half a second
	s.send(withdrawn{c})
	s.answered(c, errs.ErrUnavailable)
}

func TestUnlockGivesUpButTheReleaseDoesNot(t *testing.T) {
	s := newStory(t)
	c := s.hold(renewed)
	s.unlock(c)
	s.pass(s.lock.cfg.Timeout)
	s.answered(c, errs.ErrUnavailable)
	for !s.lock.idle() {
		s.fail(store.Release, errTimeout)
		s.pass(time.Second)
	}
	require.WithinDuration(t, epoch.Add(lease), s.now, time.Second)
}

func TestAMinHoldSurvivesADeniedRelease(t *testing.T) {
	s := newStory(t)
	c := s.hold(Request{Terms: Terms{Lease: lease, MinHold: time.Minute}})
	s.arrive(renewed)
	s.unlock(c)
	s.fail(store.Release, errDenied)
	require.Empty(t, s.calls, "an Acquire would take the key over")
	s.pass(10 * time.Millisecond)
	require.Equal(t, time.Minute-10*time.Millisecond, s.reply(store.Release, freed).TTL)
	s.expect(store.Acquire)
}

func TestAMinHoldGoesWithARemovedKey(t *testing.T) {
	s := newStory(t)
	s.hold(Request{Terms: Terms{Lease: lease, MinHold: time.Hour}})
	s.send(removed{s.serial, make(chan struct{}, 1)})
	require.Zero(t, s.reply(store.Release, freed).TTL)
}

func TestTTLForIsEnough(t *testing.T) {
	for d := time.Duration(0); d < 400*24*time.Hour; d = d*3/2 + 7 {
		require.GreaterOrEqual(t, validFor(ttlFor(d)), d)
	}
}
