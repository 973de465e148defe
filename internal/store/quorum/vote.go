package quorum

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// A stage is what a vote waits for.
type stage uint8

const (
	asking    stage = iota // the answers to the request itself
	fencing                // a majority to store the tokens of a grant
	undoing                // the servers that granted in vain to let go
	spreading              // the servers that lack a new bar to take it
	over                   // nothing
)

// A vote is one request on its way through a Voter.
type vote struct {
	voter   *Voter
	request store.Request
	to      store.Receiver

	stage stage
	tally             // of the stage
	began time.Time   // of the stage
	stop  func() bool // its timer

	asked  []*job // the jobs of the first stage, by member
	offers int    // how often a bar has been offered to the servers that lack it
	reply  store.Reply
	err    error
}

// enter stops waiting for the members that the stage has not heard, and starts the next.
func (v *vote) enter(next stage, req *store.Request) {
	v.stop()
	v.stage, v.began = next, v.voter.clock.Now()
	for _, j := range v.jobs {
		if !j.answered() {
			j.member.detach(j, v.began)
		}
	}
	v.tally = tally{groupSize: v.voter.groupSize, req: req}
}

// askAll starts a stage in which every member gets req.
func (v *vote) askAll(next stage, req *store.Request, class store.Class) {
	v.enter(next, req)
	v.jobs = make([]*job, 0, len(v.voter.members))
	for _, m := range v.voter.members {
		v.jobs = append(v.jobs, v.send(m, req, class))
	}
}

// send gives m a job. The caller adds it to the tally, or else detaches it.
func (v *vote) send(m *member, req *store.Request, class store.Class) *job {
	j := &job{voter: v.voter, member: m, req: req, class: class, vote: v}
	m.submit(j)
	return j
}

// record counts j's answer, and reports whether that ended the vote. A server has
// one vote, however many addresses lead to it.
func (v *vote) record(j *job, reply store.Reply, err error) bool {
	for i, other := range v.jobs {
		if err == nil && other.replied() && reply.Peer.ID() != "" && reply.Peer.ID() == other.reply.Peer.ID() {
			err = sameServer{i, slices.Index(v.jobs, j)}
		}
	}
	if j.err = err; err == nil {
		j.reply = reply
	}
	return v.step()
}

// step moves on if the stage is complete, and reports whether that ended the vote.
func (v *vote) step() bool {
	patience, waits := v.waiting()
	switch {
	case waits && patience > 0:
		v.stop()
		v.stop = v.voter.clock.AfterFunc(patience, v.timeUp)
	case waits:
	case v.stage == asking:
		v.decide()
	case v.stage == fencing && !v.won():
		v.reply, v.err = store.Reply{}, v.fault()
		v.undo(store.Place{}, true)
	case v.stage == spreading:
		v.spread()
	default:
		v.enter(over, nil)
	}
	return v.stage == over
}

func (v *vote) timeUp() {
	var ended bool
	if v.voter.locked(func() { ended = v.stage != over && v.step() }); ended {
		v.to.Receive(v.reply, v.err)
	}
}

// waiting reports whether the stage should wait for more answers, and how soon
// to ask again if none comes. With a patience of 0, only an answer can end it.
func (v *vote) waiting() (patience time.Duration, waits bool) {
	now := v.voter.clock.Now()
	if v.stage == spreading {
		return v.waitForOffers(now)
	}
	if v.stage == undoing {
		patience = stallAfter - now.Sub(v.began)
		return patience, patience > 0 && !v.complete()
	}
	if v.count((*job).answered) < v.majority() {
		return 0, !v.beaten()
	}
	won := v.won()
	needed := (won && v.needsAll()) || (!won && !v.failed() && (v.holding() || !v.quorate()))
	for _, j := range v.jobs {
		if j.answered() {
			continue
		}
		left := j.member.miss(now)
		if won && j.member.failed.IsZero() && v.needsAgeless() {
			left += agelessWait - stallAfter
		}
		patience = max(patience, left)
		// A server that is needed gets its whole timeout, but only one: the job
		// may be queued behind thousands that will each wait for theirs.
		if needed && !j.member.failed.After(v.began) {
			patience = max(patience, stallAfter, now.Sub(v.began)/2)
		}
	}
	if !won {
		return patience, patience > 0 && (!v.beaten() || v.lossInDoubt())
	}
	// A majority is enough, but for a grant in doubt (see restart.go), for a bar that
	// the rest may lack (see spread.go), and for a transfer:
	//
	//  1. Two servers confirm the transfer, and its ticket is passed on.
	//  2. The Resume finds nothing on the third.
	//  3. The transfer lands there, and nobody ever takes its bar away.
	return patience, patience > 0 && (v.req.Op == store.Transfer || v.req.StandIn.New || v.inDoubt())
}

// decide acts on the answers to the request itself.
func (v *vote) decide() {
	v.reply, v.err = v.verdict()
	// What a minority has broken may be an earlier hold's, and must not end a minimum hold.
	v.reply.Broken = v.reply.Broken && v.lostWithoutRestarts()
	if v.won() {
		v.doubt()
	} else if v.lossInDoubt() {
		v.reply, v.err = store.Reply{}, v.fault()
	}
	req, won := v.req, v.reply.Outcome == store.Done
	switch {
	case req.Op == store.Renew && won:
		v.restore()
	case req.StandIn.New && won:
		v.spread()
	case req.Op != store.Acquire || errs.Unsent(v.err) || (won && req.Want.Tokens == 0):
		v.enter(over, nil)
	case won:
		// The highest block of tokens is used once its end is on a majority that
		// still holds the key. Any later majority shares a server with that one,
		// and so starts above it.
		v.askAll(fencing, &store.Request{Op: store.Fence, Key: req.Key, Serial: req.Serial, Since: req.Serial, Token: v.reply.LastToken}, store.Holding)
	case v.err != nil || v.reply.Outcome == store.Lost:
		v.undo(store.Place{}, true)
	default:
		place := req.Place
		place.Position = v.reply.Position
		v.undo(place, place != req.Place && (v.said(store.Done) > 0 || v.clocksDiffer()))
	}
}

// clocksDiffer reports whether the positions that the servers gave a new waiter lie
// further apart than the vote was long. A position is a time on the server's clock.
//
// Servers that disagree on the order would split the vote for ever, so each Acquire
// after the first restates the latest position. That can wait until then, unless the
// vote is split already, or the waiter would then move behind some that came after it.
func (v *vote) clocksDiffer() bool {
	earliest := v.reply.Position - v.voter.clock.Now().Sub(v.reply.Sent).Microseconds()
	return slices.ContainsFunc(v.jobs, func(j *job) bool { return j.replied() && j.reply.Position < earliest })
}

// restore follows a renewal that was won. It puts the key back on a server that
// restarted empty, or refused the acquire. The renewal itself must not do that:
//
//  1. A's key is removed from a majority, and B takes the lock and releases it.
//  2. A's renewal puts the key back everywhere.
//  3. A's next renewal wins, and A never learns that B was inside.
//
// Nor may the majority count a server to which the key was still on its way:
//
//  1. A renewal wins on servers 1 and 2. Its restore for server 3 is slow.
//  2. Server 1 confirms the next renewal, and the key is removed from all three.
//  3. The restore lands, so server 3 confirms too, and the vote is won.
//  4. The key is restored on server 2. It has a majority again, and nobody is told.
func (v *vote) restore() {
	safe := v.count(func(j *job) bool { return j.done() && !j.behindWrite }) >= v.majority()
	restore := v.request
	restore.Op = store.Restore
	v.enter(over, nil)
	for _, j := range v.asked {
		if safe && !j.done() {
			j.member.detach(v.send(j.member, &restore, store.Holding), v.began)
		}
	}
}

// undo takes an Acquire back from every server that granted it or still may, and
// leaves place there. With refusers, those that refused get the place too. It waits
// a moment for those that did grant, so that a failed attempt blocks nobody.
func (v *vote) undo(place store.Place, refusers bool) {
	undo, class := v.request.Undo(place), store.Passing
	if undo.Keep.Any() {
		class = store.Holding
	}
	v.enter(undoing, undo)
	for _, j := range v.asked {
		if j.done() {
			v.jobs = append(v.jobs, v.send(j.member, undo, class))
		} else if !j.replied() || (refusers && j.reply.Outcome != store.Lost) {
			late := v.send(j.member, undo, class)
			if j.member.detach(late, v.began); !refusers {
				late.undoes = j
			}
		}
	}
	v.step()
}

// Recall implements store.Pending.
func (v *vote) Recall() bool {
	v.voter.mu.Lock()
	defer v.voter.mu.Unlock()
	if v.stage != asking {
		return false
	}
	// One may be sent between the look and the recall.
	recalled := len(v.failures((*job).holdup)) == len(v.jobs) &&
		!slices.ContainsFunc(v.jobs, func(j *job) bool { return !j.answered() && !j.recall() })
	for _, j := range v.jobs {
		if recalled && !j.answered() {
			j.member.remove(j)
		} else if v.req.Op == store.Renew && !j.answered() && j.recall() {
			j.class = store.Holding // its holder has a more urgent call, which must wait for this one
		}
		j.member.advance(j.member.queues[v.req.Key])
	}
	if recalled {
		v.stage = over
	}
	return recalled
}

// Holdup implements store.Pending. A request counts as sent once a majority has it.
func (v *vote) Holdup() error {
	v.voter.mu.Lock()
	defer v.voter.mu.Unlock()
	if holdups := v.failures((*job).holdup); v.stage == asking && len(holdups) > v.spare() {
		return errs.WithUnsent(v.shortfall(holdups), true)
	}
	return nil
}
