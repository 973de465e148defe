package lock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/store"
)

// A story steps one lock by hand, and plays Redis and the clock for it.
type story struct {
	*testing.T
	shell
	now            Instant
	alarm          Instant
	calls          []*Call // that expect has yet to see
	recalls        int     // that were tried
	queueing       bool    // those are still in the process, and can be recalled
	cannotAskEarly bool    // the process can afford no early ask
	incidents      [Incidents]int
}

const (
	lease30 = 30 * time.Second
	dawn    = Instant(time.Hour)
)

var (
	renewed = Request{Lease: lease30}
	try     = Request{Lease: lease30, Try: true}
	reader  = Request{Lease: lease30, Shared: true}
	granted = store.Reply{Outcome: store.Done, Found: true}
	refusal = store.Reply{Outcome: store.Refused, Wait: lease30, Position: 7}
	freed   = store.Reply{Outcome: store.Done}
)

var (
	fenced  = Request{Lease: lease30, Fenced: true}
	minHold = Request{Lease: lease30, MinHold: time.Minute}
)

func trying(req Request) Request     { req.Try = true; return req }
func noted(req Request) Request      { req.Note = "a note"; return req }
func leased(d time.Duration) Request { return Request{Lease: d} }

func fixed(d time.Duration) Request { return Request{Lease: d, Fixed: true} }

func permit(weight, limit int) Request {
	return Request{Lease: lease30, Shared: true, Weight: weight, Limit: limit}
}

func permits(n int) store.Reply { return store.Reply{Outcome: store.Done, Found: true, Permits: n} }

func newStory(t *testing.T) *story {
	s := &story{T: t, now: dawn, alarm: Never}
	l := New(&Config{
		Lease: lease30, Recheck: time.Second, Timeout: 2 * time.Second, MaxWaiters: 100,
		Epoch: epoch, Jitter: func(d time.Duration) time.Duration { return d }, Blank: blank,
		MayAskEarly: func(Instant, time.Duration) bool { return !s.cannotAskEarly },
	}, 0)
	s.lock = &l
	return s
}

func (s *story) submit(c *Call) store.Pending { s.calls = append(s.calls, c); return s }
func (s *story) report(what Incident)         { s.incidents[what]++ }
func (s *story) Holdup() error                { return nil }

func (s *story) Recall() bool {
	if s.recalls++; s.queueing {
		s.calls = nil
	}
	return s.queueing
}

func (s *story) send(e Event) {
	s.Helper()
	s.alarm = s.step(s, s.now, e)
	require.NoError(s, s.lock.checkInvariants(s.now))
}

// pass lets time go by, with the ticks that fall in it.
func (s *story) pass(d time.Duration) {
	end := s.now.add(d)
	for s.alarm <= end {
		s.now = max(s.now, s.alarm)
		s.send(Ticked{})
	}
	s.now = end
}

func (s *story) arrive(req Request) *caller {
	c := newCaller(req)
	s.send(Arrived{c.Claim})
	return c
}

func (s *story) unlock(c *caller) {
	if c.surrender(s.now); c.lost() {
		s.send(Lapsed{c.Claim})
	}
	s.send(Unlocked{c.Claim})
}

func (s *story) extend(c *caller, d time.Duration) <-chan error {
	e, result := c.extension(s.now, d)
	s.send(e)
	return result
}

// expect returns the one call that has been made, which must be op.
func (s *story) expect(op store.Op) *Call {
	s.Helper()
	require.Len(s, s.calls, 1)
	c := s.calls[0]
	require.Equal(s, op, c.Op)
	s.calls = nil
	return c
}

func (s *story) answer(c *Call, reply store.Reply, err error) *Call {
	s.Helper()
	s.send(answered(c, reply, err))
	return s.reuse(c)
}

func (s *story) reply(op store.Op, reply store.Reply) *Call {
	s.Helper()
	return s.answer(s.expect(op), reply, nil)
}

func (s *story) fail(op store.Op, err error) *Call {
	s.Helper()
	return s.answer(s.expect(op), store.Reply{}, err)
}

func (s *story) answered(c *caller, want error) {
	s.Helper()
	require.Len(s, c.answers, 1)
	require.ErrorIs(s, <-c.answers, want)
}

func (s *story) hold(req Request) *caller {
	s.Helper()
	c := s.arrive(req)
	s.reply(store.Acquire, permits(req.Weight))
	s.answered(c, nil)
	return c
}

// waits sees that c has had no answer.
func (s *story) waits(c *caller) {
	s.Helper()
	require.Empty(s, c.answers)
}

// isSilent sees that no call has been made.
func (s *story) isSilent() {
	s.Helper()
	require.Empty(s, s.calls)
}

// refuse has Redis refuse a caller, and returns it with its call.
func (s *story) refuse(req Request) (*caller, *Call) {
	s.Helper()
	return s.arrive(req), s.reply(store.Acquire, refusal)
}

// inherit has a caller start on an inheritance.
func (s *story) inherit(req Request) *caller {
	s.Helper()
	c, place := s.refuse(req)
	s.pass(200 * time.Millisecond)
	s.send(Woken{place.Serial})
	s.answered(c, nil)
	return c
}

func (s *story) transfer(c *caller) {
	c.surrender(s.now)
	s.send(Transferred{c.Claim, &store.StandIn{Owner: "a transfer", TTL: time.Minute, Note: "its note"}})
}

func (s *story) isIdle() {
	s.Helper()
	require.Empty(s, s.calls)
	require.True(s, s.lock.Idle())
}
