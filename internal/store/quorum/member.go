package quorum

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// maxBackground bounds the memory that a slow or stalled server ties up.
const maxBackground = 10_000

var errBehind = &errs.Fault{Err: errors.New("the server has not answered the previous request"), Unsent: true}

// A member is one server of a Voter. It has a queue of jobs for each key, of which
// only the first is with its sender. Otherwise:
//
//  1. An acquire is won on two servers, and is slow to reach the third.
//  2. Its release overtakes it there, and finds nothing.
//  3. The acquire lands, and the key stays for a whole lease.
type member struct {
	Member
	health
	incarnation incarnation
	queues      map[string][]*job // by key
	background  int               // jobs that no vote waits for
}

// A job is one request for one member.
type job struct {
	voter  *Voter
	member *member
	req    *store.Request
	class  store.Class

	vote        *vote         // that waits for it; nil once it is in the background
	pending     store.Pending // while the sender has it
	undoes      *job          // an acquire, whose refusal makes this job needless
	mends       *job          // a bar's request, whose loss alone makes this job needed
	behindWrite bool          // it was queued behind a job that may create the key

	// The answer, if it came while the vote waited. The reply is zero after an error.
	reply store.Reply
	err   error
}

func (j *job) replied() bool  { return j.reply.Outcome != 0 }
func (j *job) answered() bool { return j.replied() || j.err != nil }
func (j *job) done() bool     { return j.reply.Outcome == store.Done }
func (j *job) refused() bool  { return j.replied() && !j.done() && j.reply.Outcome != store.Lost }

// mayHaveRun reports whether j has no reply, though its server may have acted on it.
func (j *job) mayHaveRun() bool { return !j.replied() && !errs.Unsent(j.err) }

// identity is the same in every process, in whatever order each has the URLs.
func (m *member) identity() string { return cmp.Or(m.incarnation.id, m.Name) }

// submit puts j at the end of its key's queue.
func (m *member) submit(j *job) {
	m.begin()
	queue := m.queues[j.req.Key]
	for _, ahead := range queue {
		j.behindWrite = j.behindWrite || creates(ahead.req)
		if ahead.class > j.class && ahead.recall() {
			ahead.class = j.class // or a recheck would hold up a renewal
		}
	}
	queue = append(queue, j)
	m.queues[j.req.Key] = queue
	m.advance(queue)
}

// advance hands the first job of a key's queue to the sender, unless it is there.
func (m *member) advance(queue []*job) {
	if len(queue) > 0 && queue[0].pending == nil {
		queue[0].pending = m.Submit(queue[0].req, queue[0].class, queue[0])
	}
}

// has reports whether j is still to be answered, and has not been dropped.
func (m *member) has(j *job) bool { return slices.Contains(m.queues[j.req.Key], j) }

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

// detach puts j, the last of its queue, in the background. Nobody can recall it now,
// so the jobs that it makes needless are dropped, and so is j if there are too many.
// A job that a vote waits for is never dropped, so no backlog can cost a holder its vote.
func (m *member) detach(j *job, now time.Time) {
	j.vote = nil
	m.background++
	key := j.req.Key
	for n := len(m.queues[key]); n > 1; n-- {
		// A server that keeps up is about to get the first job, and may as well.
		due := n == 2 && m.miss(now) > 0 && m.background <= maxBackground
		ahead := m.queues[key][n-2]
		if due || !supersedes(j.req, ahead.req) || !ahead.recall() {
			break
		}
		m.remove(ahead)
	}
	// Behind another job, j may be the release of an acquire that was let through.
	if m.background > maxBackground*min(len(m.queues[key]), 2) && j.recall() {
		m.remove(j)
	}
}

// supersedes reports whether a server that gets later has no need of earlier.
// That is the rule, because requests state amounts and not differences.
func supersedes(later, earlier *store.Request) bool {
	switch {
	case earlier.StandIn.Owner != "":
		return false // no later request restates a bar
	case statesPlace(earlier) && !statesPlace(later):
		return false
	case creates(earlier):
		needsStake := later.Keep.Any() || later.StandIn.Owner != "" || later.Op == store.Fence
		return !needsStake || (earlier.Op == store.Restore && later.Op == store.Restore)
	}
	return true
}

// statesPlace reports whether req takes its process's place in line, or gives it up.
func statesPlace(req *store.Request) bool {
	return req.Place.Patience > 0 || req.Op == store.Release || req.Op == store.Transfer
}

// creates reports whether req may give its process a stake where it has none.
func creates(req *store.Request) bool {
	return req.Op == store.Restore || (req.Op == store.Acquire && !req.Keep.Any())
}

// recall takes j back from the sender, and reports whether it is still unsent.
func (j *job) recall() bool {
	if j.pending != nil && j.pending.Recall() {
		j.pending = nil
	}
	return j.pending == nil
}

// holdup returns why j has not been sent, or nil if it has.
func (j *job) holdup() error {
	switch {
	case errs.Unsent(j.err):
		return j.err
	case j.answered():
		return nil
	}
	first := j.member.queues[j.req.Key][0]
	if err := first.pending.Holdup(); err != nil || first == j {
		return err
	}
	return errBehind
}

// needlessAfter reports whether j was queued in case of another answer to the job ahead of it.
func (j *job) needlessAfter(ahead *job, reply store.Reply, err error) bool {
	switch ahead {
	case j.undoes:
		return err == nil && reply.Outcome != store.Done
	case j.mends:
		return err != nil || reply.Outcome != store.Lost
	}
	return false
}

// Receive implements store.Receiver.
func (j *job) Receive(reply store.Reply, err error) {
	j.voter.mu.Lock()
	m, v, now := j.member, j.vote, j.voter.clock.Now()
	m.heard(reply.Sent, now, err)
	if err == nil {
		m.incarnation.meet(reply.Peer, now)
	}
	if queue := m.queues[j.req.Key]; len(queue) > 1 && queue[1].needlessAfter(j, reply, err) {
		m.remove(queue[1])
	}
	m.remove(j)
	ended := v != nil && v.record(j, reply, err)
	j.voter.mu.Unlock()
	if ended {
		v.to.Receive(v.reply, v.err)
	}
}
