package quorum

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Servers 1 and 2 grant, and server 0 answers last, if at all.
func TestAGrantThatNeedsARestartedServer(t *testing.T) {
	const s, m, h, old, unknown = time.Second, time.Minute, time.Hour, 48 * time.Hour, -1
	type ages = [3]time.Duration
	type answer func(*play)
	var (
		held     answer = func(p *play) { p.refuse(0, "rival") }
		reserved answer = func(p *play) { p.say(refused) }
		stalled  answer = func(p *play) { p.pass(2 * stallAfter) }
		far      answer = func(p *play) { p.pass(2 * stallAfter); p.say(done) }
		late     answer = func(p *play) { p.pass(agelessWait / 2); p.refuse(0, "rival") }
		frozen   answer = func(p *play) { p.pass(agelessWait) }
		cutOff   answer = func(p *play) { p.say(cut) }
		down     answer = func(p *play) { p.answer(0, store.Reply{}, &errs.Fault{Err: syscall.ECONNREFUSED, Unsent: true}) }
	)
	for name, c := range map[string]struct {
		ages  ages
		lease time.Duration
		last  answer // nil if it is not waited for
		want  store.Outcome
	}{
		"none has restarted":                   {ages{old, old - h, old - 2*h}, s, nil, done},
		"a new deployment":                     {ages{3 * s, s, s}, s, nil, done},
		"only the last has restarted":          {ages{s, old, old}, s, nil, done},
		"long ago":                             {ages{old, 2 * h, old}, s, nil, done},
		"within a long lease":                  {ages{old, 2 * h, old}, 3 * h, held, split},
		"a hold from before":                   {ages{old, 10 * m, old}, s, held, split},
		"no age of the last, which is cut off": {ages{unknown, s, s}, s, cutOff, done},
		"no age of the last, which is down":    {ages{unknown, s, s}, s, down, done},
		"both have restarted":                  {ages{old, s, s}, s, held, split},
		"a waiter, and no holder":              {ages{old, s, old}, s, reserved, split},
		"the last is far away":                 {ages{old, 20 * s, old}, s, far, done},
		"stalled, but the lease is over":       {ages{old, 40 * s, old}, s, stalled, done},
		"the last is cut off":                  {ages{old, 20 * s, old}, s, cutOff, cut},
		"cut off, but the lease is over":       {ages{old, 40 * s, old}, s, cutOff, done},
		"cut off, and a longer lease is not":   {ages{old, 40 * s, old}, m, cutOff, cut},
		"the last is down":                     {ages{old, s, old}, s, down, done},
		"no ages, and a holder":                {ages{unknown, unknown, unknown}, s, held, split},
		"no ages, and a holder that is late":   {ages{unknown, unknown, unknown}, s, late, split},
		"no ages, and the last is frozen":      {ages{unknown, unknown, unknown}, s, frozen, done},
		"no ages, and the last is cut off":     {ages{unknown, unknown, unknown}, s, cutOff, done},
		"no age of the last, and a holder":     {ages{unknown, s, s}, s, held, split},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, 3)
			for i, age := range c.ages {
				if p.puppets[i].peer.Started = p.now.Add(-age); age == unknown {
					p.puppets[i].peer = store.Peer{}
				}
			}
			p.win(release)
			p.drain(2)

			p.submit(store.Request{Op: store.Acquire, Want: store.Want{Stake: store.Stake{TTL: c.lease}}})
			p.say(silent, done, done)
			if c.last != nil {
				require.Empty(t, p.replies)
				c.last(p)
			}
			undone := len(p.drain(1)) + len(p.drain(2))
			reply, err := p.told()
			if c.want == cut {
				require.ErrorContains(t, err, "started within the lease")
				require.False(t, errs.Lasting(err) || errs.Unsent(err))
			} else {
				require.Equal(t, c.want, reply.Outcome)
			}
			require.Equal(t, c.want != done, undone == 2)
		})
	}
}

// Server 0 still has a job from an earlier vote, so it is that job which fails, and not the grant's.
func TestAGrantThatNeedsARestartedServerGoesByAnyCallThatFindsTheLastDown(t *testing.T) {
	for failure, granted := range map[error]bool{&errs.Fault{Err: syscall.ECONNREFUSED, Unsent: true}: true, errCut: false} {
		p := newPlay(t, 3)
		p.puppets[1].peer.Started = p.now.Add(-time.Second)
		p.submit(release)
		p.puppets[0].calls[0].sent = true
		p.say(silent, done, done)
		p.pass(stallAfter)
		_, err := p.told()
		require.NoError(t, err)

		p.submit(acquire)
		p.say(silent, done, done)
		p.pass(stallAfter)
		require.Empty(t, p.replies)
		p.answer(0, store.Reply{}, failure)
		p.pass(stallAfter)
		p.drain(1)
		p.drain(2)
		reply, err := p.told()
		require.Equal(t, granted, reply.Outcome == done, "%v", err)
	}
}

// The server may have come back since, and granted the lock to a rival.
func TestAServerThatWasDownBeforeAVoteDoesNotCountAsDownInIt(t *testing.T) {
	p := newPlay(t, 3)
	p.puppets[1].peer.Started = p.now.Add(-time.Second)
	p.submit(release)
	p.answer(0, store.Reply{}, &errs.Fault{Err: syscall.ECONNREFUSED, Unsent: true})
	p.say(silent, done, done)
	_, err := p.told()
	require.NoError(t, err)
	p.pass(time.Millisecond)

	p.submit(acquire)
	p.say(silent, done, done)
	p.pass(4 * stallAfter)
	require.Empty(t, p.replies)
}

func TestAWaiterWaitsForAHolderThatOneServerRemembers(t *testing.T) {
	p := newPlay(t, 3)
	p.puppets[1].peer.Started = p.now
	p.submit(wait)
	p.say(silent, done, done)
	holder := store.Holder{Owner: "rival"}
	p.answer(0, store.Reply{Outcome: refused, Holder: holder, Wait: time.Second}, nil)
	p.say(silent, done, done)
	reply, _ := p.told()
	require.Equal(t, store.Reply{Outcome: refused, Sent: p.now, Holder: holder, Wait: time.Second}, reply)
}

func TestAnAddressThatLeadsToAnotherServerIsAsARestart(t *testing.T) {
	p := newPlay(t, 3)
	p.win(release)
	p.drain(2)
	p.puppets[1].peer.RunID = "another, just as old"
	for req, waits := range map[*store.Request]bool{&renew: false, &grow: false, &resume: false, &acquire: true} {
		p.submit(*req)
		p.say(silent, done, done)
		require.Equal(t, waits, len(p.replies) == 0)
		p.drain(0)
		_, err := p.told()
		require.NoError(t, err)
	}
}

// By their ages alone, these servers would pass for a new deployment.
func TestARestartThatWasSeenCountsAmongServersOfOneAge(t *testing.T) {
	p := newPlay(t, 3)
	for _, puppet := range p.puppets {
		puppet.peer.Started = p.now
	}
	p.win(release)
	p.drain(2)
	p.puppets[1].peer.RunID = "its next run"

	p.submit(acquire)
	p.say(silent, done, done)
	require.Empty(t, p.replies)
	p.refuse(0, "rival")
	p.say(silent, done, done)
	reply, _ := p.told()
	require.Equal(t, split, reply.Outcome)
}

// Servers 1 and 2 say that the key is gone, and server 0 answers last.
func TestAMinimumHoldThatSeemsLostAfterARestart(t *testing.T) {
	putBack := store.Request{Op: store.Release, StandIn: standIn}
	for name, c := range map[string]struct {
		req       store.Request
		restarted bool // server 1
		broken    bool // on server 1
		last      error
		repeated  bool
	}{
		"the last has not confirmed it":  {req: minHold, restarted: true, last: errCut, repeated: true},
		"the last has":                   {req: minHold, restarted: true},
		"the last is down":               {req: minHold, restarted: true, last: &errs.Fault{Err: syscall.ECONNREFUSED}},
		"none has restarted":             {req: minHold, last: errCut},
		"an operator broke the lock":     {req: minHold, restarted: true, broken: true, last: errCut},
		"it is a used ticket's stand-in": {req: putBack, restarted: true, last: errCut},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay(t, 3)
			if c.restarted {
				p.puppets[1].peer.Started = p.now
			}
			p.submit(c.req)
			p.answer(1, store.Reply{Outcome: lost, Broken: c.broken}, nil)
			p.say(silent, silent, lost)
			p.answer(0, store.Reply{Outcome: done}, c.last)
			reply, err := p.told()
			require.Equal(t, c.repeated, err != nil)
			require.Equal(t, !c.repeated, reply.Outcome == lost)
		})
	}
}

// The broken stake may be an earlier hold's, and must not end this one's minimum hold.
func TestALossThatNeedsARestartIsNotPutDownToAnOperator(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		p := newPlay(t, 3)
		if restarted {
			p.puppets[1].peer.Started = p.now
		}
		p.submit(renew)
		p.answer(0, store.Reply{Outcome: lost, Broken: true}, nil)
		p.say(silent, lost)
		reply, _ := p.told()
		require.Equal(t, lost, reply.Outcome)
		require.Equal(t, !restarted, reply.Broken)
	}
}

func TestAServerVotesOnce(t *testing.T) {
	p := newPlay(t, 3)
	p.puppets[2].peer = p.puppets[0].peer
	p.submit(renew)
	p.say(done, cut, done)
	_, err := p.told()
	require.ErrorIs(t, err, errs.ErrInvalid)
	require.ErrorContains(t, err, "URLs 1 and 3 name the same server")
	p.win(renew)
}
