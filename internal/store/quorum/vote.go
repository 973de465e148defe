package quorum

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A stage is what a vote waits for. Every vote begins with asking, and goes one of these ways:
//
//	asking → over                       most requests
//	asking → fencing → over             a grant with fencing tokens
//	asking → fencing → undoing → over   such a grant, if no majority stores its tokens
//	asking → undoing → over             an Acquire that is refused, or fails
//	asking → spreading → over           a request that writes a new stand-in
type stage uint8

const (
	// asking waits for the answers to the request itself.
	asking stage = iota
	// fencing waits for a majority to store the tokens of a grant.
	fencing
	// undoing waits for the servers that granted in vain to let go.
	undoing
	// spreading waits for the servers that lack a new stand-in to take it. It may be repeated.
	spreading
	// over waits for nothing. The vote has its answer, or has been recalled.
	over
)

// A vote is one request on its way through a Voter. Its voter, request and to never change, and
// Voter.mu guards the other fields.
type vote struct {
	// voter has the members, the mutex and the clock.
	voter *Voter
	// request is a copy of the caller's, because a slow member still needs it when the caller has
	// its answer.
	request store.Request
	// to is given reply and err once, when the vote is over, unless the vote was recalled.
	to store.Receiver

	// stage is what the vote waits for now.
	stage stage
	// tally has the request and the jobs of the present stage. Each stage gets a new one.
	tally
	// began is when the present stage began.
	began time.Time
	// stop stops the latest timer. It is never nil, and may be called when no timer is set.
	stop func() bool

	// asked has the jobs of the first stage, one for each member, in the members' order.
	asked []*job
	// offers is how often a new stand-in has been offered to the servers that lack it. It is at
	// most maxOffers.
	offers int

	// reply is what the caller will be told. It is zero until the first stage ends, and if err is
	// set. Once the vote is over it does not change, and is read without the mutex.
	reply store.Reply
	// err is why there is no reply, or nil. It is set and read along with reply.
	err error
}

// enter ends the present stage, and begins the next with no jobs. The jobs that are still
// unanswered go on in the background.
func (v *vote) enter(next stage, req *store.Request) {
	v.stop()
	v.stage = next
	v.began = v.voter.clock.Now()
	for _, j := range v.jobs {
		if !j.answered() {
			j.member.detach(j, v.began)
		}
	}
	v.tally = tally{groupSize: v.voter.groupSize, req: req}
}

// askAll begins a stage in which every member gets req.
func (v *vote) askAll(next stage, req *store.Request, class store.Class) {
	v.enter(next, req)
	v.jobs = make([]*job, 0, len(v.voter.members))
	for _, m := range v.voter.members {
		v.sendAndCount(m, req, class)
	}
}

// sendAndCount gives m a job whose answer counts in the present stage.
func (v *vote) sendAndCount(m *member, req *store.Request, class store.Class) {
	j := v.send(m, req, class)
	v.jobs = append(v.jobs, j)
}

// sendInBackground gives m a job that the vote does not wait for.
func (v *vote) sendInBackground(m *member, req *store.Request, class store.Class) *job {
	j := v.send(m, req, class)
	m.detach(j, v.began)
	return j
}

// send gives m a job. The caller must add it to the tally, or else detach it.
func (v *vote) send(m *member, req *store.Request, class store.Class) *job {
	j := &job{voter: v.voter, member: m, req: req, class: class, vote: v}
	m.submit(j)
	return j
}

// fail makes err the vote's answer, in place of any reply.
func (v *vote) fail(err error) {
	v.reply = store.Reply{}
	v.err = err
}

// record counts j's answer, and reports whether that ended the vote.
func (v *vote) record(j *job, reply store.Reply, err error) bool {
	if err == nil {
		err = v.checkDistinct(j, reply.Peer)
	}
	j.err = err
	if err == nil {
		j.reply = reply
	}
	return v.step()
}

// checkDistinct returns an error if peer, which has replied to j, has replied to another job of
// this stage too. A server counts once, however many addresses lead to it.
func (v *vote) checkDistinct(j *job, peer *store.Peer) error {
	id := peer.ID()
	if id == "" {
		return nil
	}
	for i, other := range v.jobs {
		if other.replied() && other.reply.Peer.ID() == id {
			return sameServer{i, slices.Index(v.jobs, j)}
		}
	}
	return nil
}

// step moves on if the stage has waited long enough, and reports whether that ended the vote.
func (v *vote) step() bool {
	timeLeft, waits := v.waiting()
	switch {
	case waits && timeLeft > 0:
		v.stop()
		v.stop = v.voter.clock.AfterFunc(timeLeft, v.timeUp)
	case waits:
		// The next answer calls step again.
	case v.stage == asking:
		v.decide()
	case v.stage == fencing && !v.won():
		// The tokens are not safe to use, so the grant is given back.
		v.fail(v.fault())
		v.undo(store.Place{}, true)
	case v.stage == spreading:
		v.spread()
	default:
		v.enter(over, nil)
	}
	return v.stage == over
}

// timeUp is called by the timer. A timer may fire though it has been stopped, which is harmless,
// since step works out afresh whether to wait.
func (v *vote) timeUp() {
	ended := false
	v.voter.locked(func() {
		if v.stage != over {
			ended = v.step()
		}
	})
	if ended {
		v.to.Receive(v.reply, v.err)
	}
}

// waiting reports whether the stage should wait for more answers, and how soon to call it again
// if none comes. If it waits with a timeLeft of 0, only an answer can end the wait.
func (v *vote) waiting() (timeLeft time.Duration, waits bool) {
	now := v.voter.clock.Now()
	switch v.stage {
	case spreading:
		return v.waitForOffers(now)
	case undoing:
		timeLeft = stallAfter - now.Sub(v.began)
		return timeLeft, timeLeft > 0 && !v.complete()
	}
	// No server counts as stalled until a majority has answered without it.
	if v.count((*job).answered) < v.majority() {
		return 0, !v.beaten()
	}
	timeLeft = v.timeForSilent(now)
	return timeLeft, timeLeft > 0 && v.silentMatter()
}

// timeForSilent returns how much longer the servers that have not answered are worth waiting for,
// now that a majority has. It is 0 if none is.
func (v *vote) timeForSilent(now time.Time) (longest time.Duration) {
	won := v.won()
	needed := v.silentNeeded()
	for _, j := range v.jobs {
		if j.answered() {
			continue
		}
		m := j.member
		timeLeft := m.miss(now)
		failing := !m.failed.IsZero()
		if won && !failing && v.needsAgeless() {
			timeLeft += agelessWait - stallAfter
		}
		longest = max(longest, timeLeft)

		// A server that is needed is waited for until a call to it times out. That may be any call,
		// since this job may be queued behind thousands that will each wait for their own timeout.
		// The vote is not told when another's job fails, so it looks again at growing intervals.
		failedInStage := m.failureSince(v.began) != nil
		if needed && !failedInStage {
			interval := max(stallAfter, now.Sub(v.began)/2)
			longest = max(longest, interval)
		}
	}
	return longest
}

// silentNeeded reports whether the servers that have not answered are waited for even if they
// are stalled.
func (v *vote) silentNeeded() bool {
	switch {
	case v.won():
		return v.needsAll()
	case v.failed():
		return false
	}
	return v.holding() || !v.quorate()
}

// silentMatter reports whether there is any reason to wait for the servers that have not answered.
//
// Once a majority agrees, there are only three. A grant may be in doubt (see restart.go). The rest
// may lack a new stand-in (see spread.go). Or the request is a transfer, which must not be overtaken:
//
//  1. Two servers confirm the transfer, and its ticket is passed on.
//  2. The Resume finds nothing on the third.
//  3. The transfer lands there, and nobody ever takes its stand-in away.
func (v *vote) silentMatter() bool {
	if !v.won() {
		return !v.beaten() || v.lossInDoubt()
	}
	return v.req.Op == store.Transfer || v.req.StandIn.New || v.inDoubt()
}

// decide ends the first stage. It works out the caller's answer, and begins whatever must follow.
func (v *vote) decide() {
	v.chooseAnswer()
	req := v.req
	succeeded := v.reply.Outcome == store.Done
	switch {
	case succeeded && req.Op == store.Renew:
		v.restore()
	case succeeded && req.StandIn.New:
		v.spread()
	case req.Op != store.Acquire, errs.Unsent(v.err):
		// No server can have granted anything.
		v.enter(over, nil)
	case succeeded && req.Want.Tokens == 0:
		v.enter(over, nil)
	case succeeded:
		v.fence()
	case v.err != nil, v.reply.Outcome == store.Lost:
		v.undo(store.Place{}, true)
	default:
		v.undoRefused()
	}
}

// chooseAnswer sets reply and err to the tally's verdict, corrected for what servers may have
// forgotten in a restart.
func (v *vote) chooseAnswer() {
	v.reply, v.err = v.verdict()
	// A stake that is broken on only a minority may be an earlier hold's. To report it would end
	// this hold's minimum hold.
	if v.reply.Broken && !v.lostWithoutRestarts() {
		v.reply.Broken = false
	}
	if v.won() {
		v.doubt()
	} else if v.lossInDoubt() {
		v.fail(v.fault())
	}
}

// fence follows a grant with fencing tokens. Each server has reserved a block of its own, and the
// highest is used, once its end is stored on a majority that still has the key. Any later majority
// shares a server with that one, and so starts above it.
func (v *vote) fence() {
	fence := &store.Request{
		Op:     store.Fence,
		Key:    v.request.Key,
		Serial: v.request.Serial,
		Since:  v.request.Serial,
		Token:  v.reply.LastToken,
	}
	v.askAll(fencing, fence, store.Holding)
}

// undoRefused follows an Acquire that was refused. It takes back what a minority granted, and
// leaves the process at the latest position that any server gave it.
//
// Servers that disagree on the order of their waiters would split the vote for ever. So each
// Acquire after the first restates the latest position, and as a rule the servers that refused can
// wait for that. They are told at once in two cases. One is that the vote is split already. The
// other is that their clocks differ, so that the waiter would later move behind some that came
// after it.
func (v *vote) undoRefused() {
	place := v.request.Place
	place.Position = v.reply.Position
	moved := place != v.request.Place
	split := v.said(store.Done) > 0
	tellRefusers := moved && (split || v.clocksDiffer())
	v.undo(place, tellRefusers)
}

// clocksDiffer reports whether the positions that the servers gave a new waiter lie further apart
// than the vote was long. A position is a time on the server's clock.
func (v *vote) clocksDiffer() bool {
	elapsed := v.voter.clock.Now().Sub(v.reply.Sent)
	earliest := v.reply.Position - elapsed.Microseconds()
	return slices.ContainsFunc(v.jobs, func(j *job) bool { return j.replied() && j.reply.Position < earliest })
}

// restore ends a renewal that was won. In the background, it puts the key back on each server that
// restarted empty, or refused the acquire. The renewal itself must not do that:
//
//  1. A's key is removed from a majority, and B takes the lock and releases it.
//  2. A's renewal puts the key back everywhere.
//  3. A's next renewal wins, and A never learns that B was inside.
//
// Nor may the majority that allows it count a server to which the key was still on its way:
//
//  1. A renewal wins on servers 1 and 2. Its restore for server 3 is slow.
//  2. Server 1 confirms the next renewal, and the key is removed from all three.
//  3. The restore lands, so server 3 confirms too, and the vote is won.
//  4. The key is restored on server 2. It has a majority again, and nobody is told.
func (v *vote) restore() {
	hadKeyAllAlong := func(j *job) bool { return j.done() && !j.behindWrite }
	safe := v.count(hadKeyAllAlong) >= v.majority()
	restore := v.request
	restore.Op = store.Restore
	v.enter(over, nil)
	if !safe {
		return
	}
	for _, j := range v.asked {
		if !j.done() {
			v.sendInBackground(j.member, &restore, store.Holding)
		}
	}
}

// undo takes an Acquire back from every server that granted it or still may, and leaves the
// process with place there. With tellRefusers, the servers that refused get the same request, so
// that they have that place too, or none if it is zero.
//
// The vote waits a moment for the servers that did grant, so that a failed attempt blocks nobody.
func (v *vote) undo(place store.Place, tellRefusers bool) {
	undo := v.request.Undo(place)
	class := store.Passing
	if undo.Keep.Any() {
		class = store.Holding
	}
	v.enter(undoing, undo)
	for _, j := range v.asked {
		switch {
		case j.done():
			v.sendAndCount(j.member, undo, class)
		case !j.replied():
			late := v.sendInBackground(j.member, undo, class)
			if !tellRefusers {
				late.undoes = j
			}
		case j.refused() && tellRefusers:
			v.sendInBackground(j.member, undo, class)
		}
	}
	v.step()
}
