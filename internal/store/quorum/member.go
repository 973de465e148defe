package quorum

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// maxBackground is how many background jobs a member may have before new ones are dropped. It
// bounds the memory that a slow or stalled server ties up.
const maxBackground = 10_000

var errBehind = &errs.Fault{Err: errors.New("the server has not answered the previous request"), Unsent: true}

// A member is one server of a Voter. It has a queue of jobs for each key, of which
// only the first is with its sender. Otherwise:
//
//  1. An acquire is won on two servers, and is slow to reach the third.
//  2. Its release overtakes it there, and finds nothing.
//  3. The acquire lands, and the key stays for a whole lease.
//
// Member never changes, and Voter.mu guards the other fields.
type member struct {
	Member
	health
	// incarnation is the one that gave the latest reply to a job. It is zero before the first.
	incarnation incarnation
	// queues has each key's unanswered jobs, oldest first. No queue is empty. Whenever Voter.mu is
	// free, the sender has the first job of each.
	queues map[string][]*job
	// background is how many of the jobs in queues no vote waits for.
	background int
}

// A job is one request for one member. Its voter, member and req never change, and Voter.mu
// guards the other fields.
type job struct {
	// voter owns the member, and has the mutex and the clock.
	voter *Voter
	// member is the server that the job is for.
	member *member
	// req may be shared with the jobs of other members, so nobody writes to it.
	req *store.Request
	// class is how urgent the job is. It may be raised while the job is unsent.
	class store.Class

	// vote is the one that waits for the job. It is nil once the job is in the background.
	vote *vote
	// pending is the sender's handle on the job. It is nil until the sender has been given the job,
	// and again after a recall.
	pending store.Pending
	// undoes is the acquire that this job was queued to take back, in case the server grants it. If
	// the server replies with anything else, this job is dropped. It is nil for other jobs.
	undoes *job
	// mends is the request for a new stand-in that this job was queued to make up for. Unless the
	// server replies Lost to it, this job is dropped. It is nil for other jobs.
	mends *job
	// behindWrite says that the job was queued behind one that may create the key. Its reply then
	// does not show that the key was there all along; see vote.restore.
	behindWrite bool

	// reply is the server's reply, if that came while the vote waited. It is zero otherwise.
	reply store.Reply
	// err is why there is no reply, if the job failed while the vote waited. It is nil otherwise.
	err error
}

// replied reports whether j has a reply from its server.
func (j *job) replied() bool { return j.reply.Outcome != 0 }

// answered reports whether j has a reply or an error.
func (j *job) answered() bool { return j.replied() || j.err != nil }

// done reports whether j's server did what it was asked.
func (j *job) done() bool { return j.reply.Outcome == store.Done }

// refused reports whether j's reply is any kind of refusal.
func (j *job) refused() bool { return j.replied() && !j.done() && j.reply.Outcome != store.Lost }

// mayHaveRun reports whether j has no reply, though its server may have acted on it.
func (j *job) mayHaveRun() bool { return !j.replied() && !errs.Unsent(j.err) }

// identity returns a name for the server that is the same in every process, in whatever order
// each has the URLs.
func (m *member) identity() string { return cmp.Or(m.incarnation.id, m.Name) }

// submit puts j at the end of its key's queue.
func (m *member) submit(j *job) {
	m.begin()
	queue := m.queues[j.req.Key]
	for _, ahead := range queue {
		if creates(ahead.req) {
			j.behindWrite = true
		}
		// j must wait for the jobs ahead, so they become as urgent as it is. Otherwise a recheck
		// would hold up a renewal.
		if ahead.class > j.class {
			ahead.reclassify(j.class)
		}
	}
	queue = append(queue, j)
	m.queues[j.req.Key] = queue
	m.advance(queue)
}

// advance gives the first job of a key's queue to the sender, unless the sender has it already.
func (m *member) advance(queue []*job) {
	if len(queue) == 0 {
		return
	}
	first := queue[0]
	if first.pending == nil {
		first.pending = m.Submit(first.req, first.class, first)
	}
}

// has reports whether j is still to be answered, and has not been dropped.
func (m *member) has(j *job) bool { return slices.Contains(m.queues[j.req.Key], j) }

// remove takes j out of its queue, and lets the next job go. j must be answered or unsent.
func (m *member) remove(j *job) {
	key := j.req.Key
	queue := slices.DeleteFunc(m.queues[key], func(other *job) bool { return other == j })
	if len(queue) == 0 {
		delete(m.queues, key)
	} else {
		m.queues[key] = queue
	}
	m.end()
	if j.vote == nil {
		m.background--
	}
	m.advance(queue)
}

// detach puts j, the last of its queue, in the background. Its caller can no longer recall it, so
// the jobs that it makes needless can be dropped. So can j itself, if there are too many.
//
// A job that a vote waits for is never dropped, so no backlog can cost a holder its vote.
func (m *member) detach(j *job, now time.Time) {
	j.vote = nil
	m.background++
	m.dropSuperseded(j, now)
	m.dropIfOverLimit(j)
}

// dropSuperseded drops the jobs just ahead of j, the last of its queue, for as long as they are
// unsent and j makes them needless.
func (m *member) dropSuperseded(j *job, now time.Time) {
	key := j.req.Key
	for n := len(m.queues[key]); n > 1; n-- {
		ahead := m.queues[key][n-2]
		if n == 2 {
			// ahead is the first in the queue. A server that keeps up is about to be sent that
			// job, so there is nothing to gain by taking it back.
			timeLeft := m.miss(now)
			keepsUp := timeLeft > 0 && m.background <= maxBackground
			if keepsUp {
				return
			}
		}
		if !supersedes(j.req, ahead.req) {
			return
		}
		unsent := ahead.recall()
		if !unsent {
			return
		}
		m.remove(ahead)
	}
}

// dropIfOverLimit drops j if it is unsent, and the member has too many jobs in the background.
func (m *member) dropIfOverLimit(j *job) {
	limit := maxBackground
	if len(m.queues[j.req.Key]) > 1 {
		// j may be the release of an acquire that was not dropped. Without it the key would stay
		// for a whole lease, so such jobs get more room.
		limit = 2 * maxBackground
	}
	if m.background <= limit {
		return
	}
	unsent := j.recall()
	if unsent {
		m.remove(j)
	}
}

// supersedes reports whether a server that gets later has no need of earlier.
// That is the rule, because requests state amounts and not differences.
func supersedes(later, earlier *store.Request) bool {
	switch {
	case earlier.StandIn.Owner != "":
		// No later request restates a stand-in.
		return false
	case statesPlace(earlier) && !statesPlace(later):
		// The server would not learn what has become of the place.
		return false
	case creates(earlier):
		// A request that builds on a stake needs the one that makes it. A Restore makes its own.
		needsStake := later.Keep.Any() || later.StandIn.Owner != "" || later.Op == store.Fence
		bothRestore := earlier.Op == store.Restore && later.Op == store.Restore
		return !needsStake || bothRestore
	}
	return true
}

// statesPlace reports whether req takes its process's place in Redis's queue, or gives it up.
func statesPlace(req *store.Request) bool {
	return req.Place.Patience > 0 || req.Op == store.Release || req.Op == store.Transfer
}

// creates reports whether req may give its process a stake where it has none.
func creates(req *store.Request) bool {
	return req.Op == store.Restore || (req.Op == store.Acquire && !req.Keep.Any())
}

// recall takes j back from the sender, and reports whether it is still unsent. The caller must
// then remove j, or advance its queue.
func (j *job) recall() bool {
	if j.pending == nil {
		return true
	}
	recalled := j.pending.Recall()
	if recalled {
		j.pending = nil
	}
	return recalled
}

// reclassify changes j's class, unless j has been sent. That takes j back from the sender, so the
// caller must then advance its queue.
func (j *job) reclassify(class store.Class) {
	unsent := j.recall()
	if unsent {
		j.class = class
	}
}

// holdup returns why j has not been sent, or nil if it has.
func (j *job) holdup() error {
	switch {
	case errs.Unsent(j.err):
		return j.err
	case j.answered():
		return nil
	}
	// Whatever holds up the first job of the queue holds up all of them.
	first := j.member.queues[j.req.Key][0]
	if err := first.pending.Holdup(); err != nil {
		return err
	}
	if first != j {
		return errBehind
	}
	return nil
}

// needlessAfter reports whether j was queued only in case the job ahead of it got a different
// answer from this one.
func (j *job) needlessAfter(ahead *job, reply store.Reply, err error) bool {
	switch ahead {
	case j.undoes:
		return err == nil && reply.Outcome != store.Done
	case j.mends:
		return err != nil || reply.Outcome != store.Lost
	}
	return false
}

// Receive implements store.Receiver. The member's sender calls it with the answer to j. If that
// ends a vote, Receive gives the vote's caller its answer.
func (j *job) Receive(reply store.Reply, err error) {
	j.voter.mu.Lock()
	v := j.vote
	j.member.finish(j, reply, err, j.voter.clock.Now())
	ended := false
	if v != nil {
		ended = v.record(j, reply, err)
	}
	j.voter.mu.Unlock()
	if ended {
		v.to.Receive(v.reply, v.err)
	}
}

// finish notes what the answer to j says about the server, and takes j out of its queue.
func (m *member) finish(j *job, reply store.Reply, err error, now time.Time) {
	m.heard(reply.Sent, now, err)
	if err == nil {
		m.incarnation.meet(reply.Peer, now)
	}
	// A needless job must go first, since removing j gives the next one to the sender.
	queue := m.queues[j.req.Key]
	if len(queue) > 1 && queue[1].needlessAfter(j, reply, err) {
		m.remove(queue[1])
	}
	m.remove(j)
}
