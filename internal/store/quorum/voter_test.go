package quorum

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A puppet is a member that sends and answers only when the test says so.
type puppet struct {
	peer  store.Peer
	calls []*call
}

type call struct {
	*store.Request
	from  *puppet
	class store.Class
	to    store.Receiver
	sent  bool
}

var (
	errQueued = &errs.Fault{Err: errors.New("overload"), Unsent: true}
	errCut    = &errs.Fault{Err: errors.New("cut")}
)

func (p *puppet) Submit(req *store.Request, class store.Class, to store.Receiver) store.Pending {
	p.calls = append(p.calls, &call{Request: req, from: p, class: class, to: to})
	return p.calls[len(p.calls)-1]
}

func (c *call) Recall() bool {
	if !c.sent {
		c.from.calls = slices.DeleteFunc(c.from.calls, func(other *call) bool { return other == c })
	}
	return !c.sent
}

func (c *call) Holdup() error {
	if c.sent {
		return nil
	}
	return errQueued
}

// A play has a Voter, its puppets and its clock, and receives its answers.
type play struct {
	*testing.T
	*Voter
	puppets []*puppet
	now     time.Time
	timers  []*timer
	replies []store.Reply
	errs    []error
}

type timer struct {
	at time.Time
	f  func()
}

func newPlay(t *testing.T, n int) *play {
	t.Helper()
	p := &play{T: t, now: time.Unix(1e9, 0)}
	var members []Member
	for i := range n {
		p.puppets = append(p.puppets, &puppet{peer: store.Peer{RunID: strconv.Itoa(i), Started: p.now.Add(-48 * time.Hour)}})
		members = append(members, Member{strconv.Itoa(i), p.puppets[i]})
	}
	p.Voter = NewVoter(members, 30*time.Second, p)
	return p
}

func (p *play) Now() time.Time { return p.now }

func (p *play) AfterFunc(d time.Duration, f func()) func() bool {
	t := &timer{p.now.Add(d), f}
	p.timers = append(p.timers, t)
	return func() bool { t.f = nil; return true }
}

func (p *play) pass(d time.Duration) {
	p.now = p.now.Add(d)
	for _, t := range p.timers {
		if f := t.f; f != nil && !t.at.After(p.now) {
			t.f = nil
			f()
		}
	}
}

func (p *play) Receive(reply store.Reply, err error) {
	p.replies, p.errs = append(p.replies, reply), append(p.errs, err)
}

func (p *play) submit(req store.Request) store.Pending { return p.Submit(&req, store.Arriving, p) }

// answer has a member answer its oldest call, and returns that.
func (p *play) answer(member int, reply store.Reply, err error) *store.Request {
	p.Helper()
	from := p.puppets[member]
	require.NotEmpty(p, from.calls, "member %d has no call", member)
	c := from.calls[0]
	from.calls, c.sent = from.calls[1:], true
	if reply.Sent.IsZero() {
		reply.Sent = p.now
	}
	reply.Peer = new(from.peer)
	c.to.Receive(reply, err)
	return c.Request
}

// Besides outcomes, a member may do one of these.
const (
	silent store.Outcome = 0
	cut    store.Outcome = 100
)

// say has each member in order answer with an outcome.
func (p *play) say(outcomes ...store.Outcome) {
	p.Helper()
	for i, outcome := range outcomes {
		if outcome == cut {
			p.answer(i, store.Reply{}, errCut)
		} else if outcome != silent {
			p.answer(i, store.Reply{Outcome: outcome}, nil)
		}
	}
}

func (p *play) refuse(member int, holder string) {
	p.Helper()
	p.answer(member, store.Reply{Outcome: refused, Holder: store.Holder{Owner: holder}}, nil)
}

// drain has a member confirm all that it is sent, and returns what that was.
func (p *play) drain(member int) (ops []store.Op) {
	for len(p.puppets[member].calls) > 0 {
		ops = append(ops, p.answer(member, store.Reply{Outcome: done}, nil).Op)
	}
	return ops
}

// told returns the one answer since the last look.
func (p *play) told() (store.Reply, error) {
	p.Helper()
	require.Len(p, p.replies, 1)
	reply, err := p.replies[0], p.errs[0]
	p.replies, p.errs = nil, nil
	return reply, err
}

// win runs a request on which the first two members agree.
func (p *play) win(req store.Request) {
	p.Helper()
	p.submit(req)
	p.say(done, done)
	reply, err := p.told()
	require.NoError(p, err)
	require.Equal(p, done, reply.Outcome)
}

const done, lost, refused, split = store.Done, store.Lost, store.Refused, store.Split

var (
	hour       = store.Stake{TTL: time.Hour}
	standIn    = store.StandIn{Owner: "bar", TTL: time.Hour}
	newStandIn = store.StandIn{Owner: "bar", TTL: time.Hour, New: true}
	acquire    = store.Request{Op: store.Acquire, Want: store.Want{Stake: hour}}
	wait       = store.Request{Op: store.Acquire, Want: store.Want{Stake: hour}, Place: store.Place{Patience: time.Hour}}
	grow       = store.Request{Op: store.Acquire, Keep: hour, Want: store.Want{Stake: hour}}
	waitBeside = store.Request{Op: store.Acquire, Keep: hour, Want: store.Want{Stake: hour}, Place: store.Place{Patience: time.Hour}}
	resume     = store.Request{Op: store.Acquire, StandIn: standIn, Want: store.Want{Stake: hour, Resume: true}}
	renew      = store.Request{Op: store.Renew, Keep: hour}
	release    = store.Request{Op: store.Release}
	shrink     = store.Request{Op: store.Release, Keep: hour}
	transfer   = store.Request{Op: store.Transfer, StandIn: newStandIn}
	minHold    = store.Request{Op: store.Release, StandIn: newStandIn}
)

func TestVerdicts(t *testing.T) {
	type said = []store.Outcome
	for name, c := range map[string]struct {
		req  store.Request
		said said
		want store.Outcome
	}{
		"a majority grants":               {acquire, said{done, refused, done}, done},
		"half is no majority":             {acquire, said{done, done, refused, refused}, split},
		"a majority refuses":              {acquire, said{refused, store.Foreign, silent}, store.Foreign},
		"a stalled server does not grant": {acquire, said{done, refused, silent}, split},
		"no majority answers":             {acquire, said{done, cut, cut}, cut},
		"a refusal renews":                {grow, said{refused, lost, refused}, refused},
		"a refusal that does not renew":   {grow, said{refused, lost, cut}, cut},
		"a holder outwaits a stall":       {grow, said{refused, lost, silent}, silent},
		"what was kept is gone":           {grow, said{done, lost, lost}, lost},
		"a ticket is used":                {resume, said{lost, lost, silent}, lost},
		"a ticket is contested":           {resume, said{lost, lost, done}, split},
		"a ticket may be good":            {resume, said{done, lost, cut}, cut},
		"a renewal is unknown":            {renew, said{done, lost, cut}, cut},
		"a renewal outwaits a stall":      {renew, said{done, lost, silent}, silent},
		"a renewal is lost":               {renew, said{lost, lost, silent}, lost},
		"a release may have been held":    {release, said{done, lost, silent}, done},
		"a release was not held":          {release, said{done, lost, lost}, lost},
		"a release that keeps is unknown": {shrink, said{done, lost, cut}, cut},
		"a transfer does without a stall": {transfer, said{done, done, silent}, done},
		"a transfer is unknown":           {transfer, said{done, lost, cut}, cut},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, len(c.said))
			p.submit(c.req)
			p.say(c.said...)
			p.pass(time.Second) // for a stalled server
			p.pass(time.Second) // for the undo
			if c.want == silent {
				require.Empty(t, p.replies)
				return
			}
			reply, err := p.told()
			if c.want == cut {
				require.ErrorIs(t, err, errCut.Err)
				require.False(t, errs.Unsent(err) || errs.Lasting(err))
			} else {
				require.NoError(t, err)
				require.Equal(t, c.want, reply.Outcome)
			}
		})
	}
}

func TestAFailedVoteNamesTheFaultThatWillNotPass(t *testing.T) {
	denied := &errs.Fault{Err: errors.New("WRONGPASS"), Lasting: true, Unsent: true}
	for name, c := range map[string]struct {
		faults  []error
		lasting bool
	}{
		"a majority, heard first": {[]error{denied, denied, errCut}, true},
		"a minority, heard first": {[]error{denied, errCut}, false},
		"a minority, heard last":  {[]error{errCut, denied}, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, 3)
			p.submit(acquire)
			for i, fault := range c.faults {
				p.answer(i, store.Reply{}, fault)
			}
			_, err := p.told()
			require.ErrorIs(t, err, denied.Err)
			require.Equal(t, c.lasting, errs.Lasting(err))
		})
	}
}

func TestALostVoteIsUndoneWithTheAgreedPosition(t *testing.T) {
	p := newPlay(t, 3)
	req := grow
	req.Place.Patience = time.Minute
	p.submit(req)
	p.say(done)
	p.answer(1, store.Reply{Outcome: refused, Position: 9, Wait: time.Second}, nil)
	p.answer(2, store.Reply{Outcome: refused, Position: 7, Wait: time.Hour}, nil)
	require.Empty(t, p.replies, "the grant is not yet undone")
	for i := range 3 {
		require.Equal(t, req.Undo(store.Place{Position: 9, Patience: time.Minute}), p.answer(i, store.Reply{Outcome: done}, nil))
	}
	reply, _ := p.told()
	require.Equal(t, store.Reply{Outcome: split, Sent: p.now, Position: 9, Wait: time.Second}, reply)
}

func TestARefusalCostsNoSecondRoundUnlessClocksDiffer(t *testing.T) {
	for ahead, want := range map[time.Duration][]store.Op{time.Millisecond: nil, time.Second: {store.Release}} {
		p := newPlay(t, 3)
		p.submit(wait)
		sent := p.now
		p.pass(2 * time.Millisecond)
		p.answer(0, store.Reply{Outcome: refused, Sent: sent, Position: 1}, nil)
		p.answer(1, store.Reply{Outcome: refused, Sent: sent, Position: 1 + ahead.Microseconds()}, nil)
		p.say(silent, silent, refused)
		for i := range 3 {
			require.Equal(t, want, p.drain(i))
		}
	}
}

func TestALateAnswerIsUndoneUnlessItIsARefusal(t *testing.T) {
	for late, want := range map[store.Outcome][]store.Op{refused: nil, done: {store.Release}, cut: {store.Release}} {
		p := newPlay(t, 3)
		p.submit(acquire)
		p.say(refused, refused, late)
		require.Equal(t, want, p.drain(2))
		require.Zero(t, p.members[2].background+p.members[2].calls+len(p.members[2].queues))
	}
}

func TestARefusalNamesTheHolderThatMostServersDo(t *testing.T) {
	for name, c := range map[string]struct {
		owners []string // "" grants
		want   store.Outcome
	}{
		"it has a majority": {[]string{"", "", "a", "a", "a"}, refused},
		"nobody has":        {[]string{"", "", "b", "a", "a"}, split},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, 5)
			p.submit(wait)
			for i, owner := range c.owners {
				if owner == "" {
					p.answer(i, store.Reply{Outcome: done, Evictable: i == 1}, nil)
				} else {
					p.answer(i, store.Reply{Outcome: refused, Holder: store.Holder{Owner: owner, Note: "of " + owner}}, nil)
				}
			}
			p.say(done, done)
			reply, _ := p.told()
			require.Equal(t, store.Reply{Outcome: c.want, Sent: p.now, Evictable: true, Holder: store.Holder{Owner: "a", Note: "of a"}}, reply)
		})
	}
}

func TestTokensAreStoredBeforeTheyAreUsed(t *testing.T) {
	fenced := acquire
	fenced.Want.Tokens = 10
	for _, second := range []store.Outcome{done, lost} {
		p := newPlay(t, 3)
		earliest := p.now.Add(-time.Millisecond)
		p.submit(fenced)
		p.answer(0, store.Reply{Outcome: done, FirstToken: 51, LastToken: 60}, nil)
		p.answer(1, store.Reply{Outcome: done, FirstToken: 1, LastToken: 10, Sent: earliest}, nil)
		p.say(silent, silent, cut)
		require.EqualValues(t, 60, p.puppets[0].calls[0].Token)
		p.say(done, second, lost)
		undos := append(p.drain(0), p.drain(1)...)
		if reply, err := p.told(); second == done {
			require.Equal(t, store.Reply{Outcome: done, Sent: earliest, FirstToken: 51, LastToken: 60}, reply)
			require.Empty(t, undos)
		} else {
			require.Error(t, err)
			require.Equal(t, []store.Op{store.Release, store.Release}, undos)
		}
	}
}

func TestOnlyAWonRenewalRestores(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(renew)
	p.say(lost, done)
	require.Empty(t, p.drain(0))
	p.say(silent, silent, done)
	require.Equal(t, []store.Op{store.Restore}, p.drain(0))
	require.Empty(t, append(p.drain(1), p.drain(2)...))
}

// Member 0 confirms the renewal, an operator then removes the key everywhere, and
// member 2 has it only because an earlier request landed late.
func TestARenewalThatCrossesARemovalDoesNotUndoIt(t *testing.T) {
	for _, earlier := range []store.Request{acquire, renew} {
		p := newPlay(t, 3)
		p.win(earlier)
		p.submit(renew)
		p.say(done, lost)
		p.drain(2)
		_, err := p.told()
		require.NoError(t, err)
		require.Empty(t, p.drain(1), "the key would be back on a majority")

		p.submit(renew)
		p.say(done, lost, done)
		require.Equal(t, []store.Op{store.Restore}, p.drain(1), "nothing was removed after all")
	}
}

func TestWhatALaggingServerIsSent(t *testing.T) {
	type ops = []store.Op
	for name, c := range map[string]struct {
		reqs []store.Request
		want ops
	}{
		"only the last":          {[]store.Request{acquire, renew, release, acquire, release}, ops{store.Release}},
		"what others need":       {[]store.Request{acquire, renew, renew, renew}, ops{store.Acquire, store.Restore}},
		"a place":                {[]store.Request{waitBeside, renew, renew}, ops{store.Acquire, store.Restore}},
		"a stand-in and its key": {[]store.Request{acquire, transfer, acquire, release}, ops{store.Acquire, store.Transfer, store.Release}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, 3)
			for _, req := range c.reqs {
				p.win(req)
				p.pass(time.Second)
			}
			require.Equal(t, c.want, p.drain(2))
			require.Zero(t, p.members[2].background+p.members[2].calls+len(p.members[2].queues))
		})
	}
}

func TestARecheckDoesNotHoldUpAHolder(t *testing.T) {
	p := newPlay(t, 3)
	p.win(acquire)
	p.Submit(&renew, store.Holding, p)
	require.Len(t, p.puppets[2].calls, 1)
	require.Equal(t, store.Holding, p.puppets[2].calls[0].class)
}

func TestRecall(t *testing.T) {
	p := newPlay(t, 3)
	p.win(release)
	p.pass(time.Second)
	recalled := p.submit(acquire)
	require.True(t, recalled.Recall())
	require.NoError(t, recalled.Holdup(), "it waits for nothing any more")
	require.Empty(t, append(p.drain(0), p.drain(1)...))
	require.Equal(t, []store.Op{store.Release}, p.drain(2), "which the acquire had superseded")

	pending := p.submit(acquire)
	p.puppets[2].calls[0].sent = true
	require.False(t, pending.Recall())
	require.ErrorContains(t, pending.Holdup(), "overload")
	require.True(t, errs.Unsent(pending.Holdup()))
	p.say(done)
	require.NoError(t, pending.Holdup())
}

func TestAnAcquireThatReachedNobodyIsUnsent(t *testing.T) {
	p := newPlay(t, 3)
	p.submit(acquire)
	for i := range 3 {
		p.answer(i, store.Reply{}, errQueued)
	}
	_, err := p.told()
	require.True(t, errs.Unsent(err))
	require.Empty(t, p.drain(0))
}

func TestABusyServerIsNotStalled(t *testing.T) {
	p := newPlay(t, 3)
	for i := range 20 {
		p.win(store.Request{Op: store.Release, Key: strconv.Itoa(i)})
	}
	p.submit(acquire)
	p.say(done, refused)
	for range 21 {
		p.pass(stallAfter / 2)
		p.say(silent, silent, done)
	}
	reply, _ := p.told()
	require.Equal(t, done, reply.Outcome)
}

func TestAHolderWaitsForOneTimeoutOnly(t *testing.T) {
	p := newPlay(t, 3)
	p.win(store.Request{Op: store.Release, Key: "ahead"})
	p.submit(renew)
	p.say(done, cut)
	p.pass(time.Second)
	p.say(silent, silent, cut) // the release
	p.pass(time.Second)
	_, err := p.told()
	require.Error(t, err)
}

func TestAStalledServerTiesUpLittleAndKeepsItsVote(t *testing.T) {
	p := newPlay(t, 3)
	for i := range maxBackground + 100 {
		p.win(store.Request{Op: store.Release, Key: strconv.Itoa(i)})
	}
	require.Len(t, p.members[2].queues, maxBackground)
	p.submit(renew)
	p.say(done, cut)
	require.Len(t, p.drain(2), maxBackground+1)
	reply, _ := p.told()
	require.Equal(t, done, reply.Outcome)
}

func TestACheckThatCannotBeRecalledBecomesUrgent(t *testing.T) {
	p := newPlay(t, 3)
	check := p.Submit(&store.Request{Op: store.Renew, Key: "job", Keep: store.Stake{TTL: time.Minute}}, store.Checking, p)
	p.puppets[0].calls[0].sent = true
	require.False(t, check.Recall())
	for _, puppet := range p.puppets[1:] {
		require.Len(t, puppet.calls, 1)
		require.Equal(t, store.Holding, puppet.calls[0].class)
	}
}
