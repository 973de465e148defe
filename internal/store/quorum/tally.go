package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var errSilent = fmt.Errorf("no reply in time: %w", os.ErrDeadlineExceeded)

// A groupSize is the number of servers.
type groupSize int

// majority is the fewest servers that are more than half.
func (n groupSize) majority() int { return int(n)/2 + 1 }

// spare is how many servers a majority can do without.
func (n groupSize) spare() int { return int(n) - n.majority() }

// ofMajority returns the least value that a majority of the servers do not exceed. If five
// servers give waits of 1, 2, 3, 8 and 9 s, that is 3 s: by then a majority's waits are over.
//
// It sorts values, which must come from at least a majority.
func ofMajority[T cmp.Ordered](n groupSize, values []T) T {
	slices.Sort(values)
	return values[n.majority()-1]
}

// A failure is one server's error.
type failure struct {
	server string
	err    error
}

// sameServer is the error of two URLs that lead to one server. It has their indexes, in any order.
type sameServer [2]int

func (s sameServer) Unwrap() error { return errs.ErrInvalid }

func (s sameServer) Error() string {
	first := min(s[0], s[1]) + 1
	second := max(s[0], s[1]) + 1
	return fmt.Sprintf("%v: URLs %d and %d name the same server", errs.ErrInvalid, first, second)
}

// shortfall returns the error that explains why a majority did not agree. That error is lasting
// only if the lasting failures alone rule a majority out. It names a lasting failure if there is
// one, since that is what somebody must mend.
func (n groupSize) shortfall(failures []failure) error {
	cause := errSilent
	lasting := 0
	invalid := 0
	for _, f := range failures {
		if errs.Lasting(f.err) {
			lasting++
		} else if lasting > 0 {
			continue // The cause is a lasting failure already.
		}
		if fault, ok := errors.AsType[*errs.Fault](f.err); ok {
			cause = fmt.Errorf("%s: %w", f.server, fault.Err)
			continue
		}
		// A store's other errors match errs.ErrInvalid. The whole call is invalid if too many
		// servers say so, or if the URLs are at fault.
		invalid++
		if invalid > n.spare() || errors.As(f.err, new(sameServer)) {
			return f.err
		}
		// Otherwise only the text is kept, so that the call's error does not match errs.ErrInvalid.
		cause = fmt.Errorf("%s: %s", f.server, f.err.Error())
	}
	return &errs.Fault{
		Err:     fmt.Errorf("no majority of the %d servers: %w", n, cause),
		Lasting: lasting > n.spare(),
	}
}

// A tally is what the servers have said to one request so far, and what that means. It is part of
// a vote, so Voter.mu guards it.
type tally struct {
	// groupSize is the number of all members, whether or not each has a job here.
	groupSize
	// req is the request of the jobs. It is nil once the vote has its answer.
	req *store.Request
	// jobs are those whose answers count, in the members' order. In the stages asking and fencing
	// there is one for each member.
	jobs []*job
}

// count returns the number of jobs that pass a test.
func (t *tally) count(is func(*job) bool) (n int) {
	for _, j := range t.jobs {
		if is(j) {
			n++
		}
	}
	return n
}

// said returns how many servers have replied with outcome.
func (t *tally) said(outcome store.Outcome) int {
	return t.count(func(j *job) bool { return j.reply.Outcome == outcome })
}

// failures returns a failure for each job for which errOf has an error.
func (t *tally) failures(errOf func(*job) error) (failures []failure) {
	for _, j := range t.jobs {
		if err := errOf(j); err != nil {
			failures = append(failures, failure{j.member.Name, err})
		}
	}
	return failures
}

// fault returns the error of a request on which no majority has agreed.
func (t *tally) fault() error {
	failures := t.failures(func(j *job) error { return j.err })
	return t.shortfall(failures)
}

// complete reports whether every job has a reply or an error.
func (t *tally) complete() bool { return t.count((*job).answered) == len(t.jobs) }

// quorate reports whether a majority has replied, whatever it said.
func (t *tally) quorate() bool { return t.count((*job).replied) >= t.majority() }

// won reports whether a majority has done what it was asked.
func (t *tally) won() bool { return t.said(store.Done) >= t.majority() }

// failed reports whether so many servers have failed that no majority can reply.
func (t *tally) failed() bool {
	return t.count(func(j *job) bool { return j.err != nil }) > t.spare()
}

// lost reports whether what the request relied on is known not to be on a majority.
func (t *tally) lost() bool { return t.said(store.Lost) > t.spare() }

// kept reports whether a majority has renewed what an Acquire keeps. A refusal renews that too,
// so every reply but Lost counts.
func (t *tally) kept() bool {
	renewed := t.count((*job).replied) - t.said(store.Lost)
	return renewed >= t.majority()
}

// sent reports whether the request may have run on a server that has answered.
func (t *tally) sent() bool {
	return t.count(func(j *job) bool { return j.answered() && !errs.Unsent(j.err) }) > 0
}

// holding reports whether a hold depends on the vote. A holder has more to lose
// than time, so it waits even for a stalled server whose answer would decide.
func (t *tally) holding() bool {
	if t.req.Keep.Any() {
		return true
	}
	return t.req.Op != store.Acquire && !t.givingUp()
}

// givingUp reports whether the request is a Release that leaves nothing that must be on a majority.
//
// The stand-in of a minimum hold must be. On a server that has missed it, the key is still this
// process's own, and its next Acquire would take the key over.
func (t *tally) givingUp() bool {
	return t.req.Op == store.Release && !t.req.Keep.Any() && t.req.StandIn.TTL == 0
}

// trying reports whether the request is a try: an Acquire whose caller will take a refusal as final.
func (t *tally) trying() bool { return t.req.Op == store.Acquire && t.req.Place.Patience == 0 }

// naming counts the servers whose refusal names owner. A refusal names "" if the lock is reserved
// for an earlier waiter.
func (t *tally) naming(owner string) int {
	return t.count(func(j *job) bool { return j.refused() && j.reply.Holder.Owner == owner })
}

// namesAWinner reports whether a majority has refused for one and the same reason.
func (t *tally) namesAWinner() bool {
	return slices.ContainsFunc(t.jobs, func(j *job) bool {
		return t.naming(j.reply.Holder.Owner) >= t.majority()
	})
}

// beaten reports whether the request has not won, and no further answer can change why.
func (t *tally) beaten() bool {
	switch {
	case t.failed():
		// If none of the servers that have answered was sent the request, the rest are worth
		// hearing. They can tell whether it was sent at all.
		return t.sent()
	case !t.quorate():
		return false
	case t.req.Want.Resume:
		// A Resume waits for the rest. Otherwise:
		//
		//  1. Three processes resume with one ticket, and each gets one server.
		//  2. Each first hears Lost from the other two servers.
		//  3. All three give up a ticket that nobody has used.
		return false
	case t.trying() && !t.lost() && !t.namesAWinner():
		// So does a try, until it knows who has won. Otherwise:
		//
		//  1. Three processes try a free lock, and each gets one server.
		//  2. Each first hears the refusals of the other two servers.
		//  3. All three give up a lock that nobody has.
		return false
	case t.req.Op == store.Acquire && t.kept():
		// What the Acquire keeps is safe, so all that is open is whether it can still be granted.
		notGranted := t.count((*job).answered) - t.said(store.Done)
		return notGranted > t.spare()
	}
	return t.lost()
}

// verdict returns the quorum's answer from those that have come.
func (t *tally) verdict() (store.Reply, error) {
	acquire := t.req.Op == store.Acquire
	switch {
	case t.won():
		return t.merged(store.Done), nil
	case t.lost() && t.req.Keep.Any():
		return t.merged(store.Lost), nil
	case !t.quorate():
		unsent := t.complete() && !t.sent()
		return store.Reply{}, errs.WithUnsent(t.fault(), unsent)
	case t.lost() && (!acquire || t.said(store.Done) == 0):
		// A Resume that some server has granted is not lost. It has split the vote with a rival.
		return t.merged(store.Lost), nil
	case t.givingUp():
		// The key may have been on a majority, and nothing depends on whether it was.
		return t.merged(store.Done), nil
	}
	// What the request relies on may be on a majority or not. The servers that have not replied
	// would decide that, so the outcome is unknown.
	keepUnknown := t.req.Keep.Any() && !t.kept()
	ticketUnknown := t.req.Want.Resume && !t.lost()
	if !acquire || keepUnknown || ticketUnknown {
		return store.Reply{}, t.fault()
	}
	return t.refusal(), nil
}

// merged returns the quorum's reply with an outcome. It leaves out the fields that only a refusal has.
func (t *tally) merged(outcome store.Outcome) store.Reply {
	reply := store.Reply{Outcome: outcome}
	for _, j := range t.jobs {
		if !j.replied() {
			continue
		}
		r := &j.reply
		// A lease counts from the earliest write.
		if reply.Sent.IsZero() || r.Sent.Before(reply.Sent) {
			reply.Sent = r.Sent
		}
		reply.Wanted = reply.Wanted || r.Wanted
		reply.Evictable = reply.Evictable || r.Evictable
		reply.Overlong = reply.Overlong || r.Overlong
		reply.Broken = reply.Broken || r.Broken
		reply.FirstToken = max(reply.FirstToken, r.FirstToken)
		reply.LastToken = max(reply.LastToken, r.LastToken)
	}
	if t.req.Op == store.Acquire {
		// The process may have had a stake, unless too many servers say that it had none.
		notFound := t.count(func(j *job) bool { return j.replied() && !j.reply.Found })
		reply.Found = notFound <= t.spare()
	}
	return reply
}

// refusal returns the quorum's reply to an Acquire that is not granted. That has the latest position
// that any server gave, and the holder that most servers name. A majority must have replied.
func (t *tally) refusal() store.Reply {
	reply := t.merged(store.Refused)
	// The tokens that a minority has reserved are not used.
	reply.FirstToken = 0
	reply.LastToken = 0

	reply.Position = t.req.Place.Position
	var waits []time.Duration
	for _, j := range t.jobs {
		if j.replied() {
			waits = append(waits, j.reply.Wait)
			reply.Position = max(reply.Position, j.reply.Position)
			reply.Ahead = max(reply.Ahead, j.reply.Ahead)
		}
	}
	reply.Wait = ofMajority(t.groupSize, waits)

	var named int
	reply.Holder, reply.First, named = t.mostNamed()

	// A holder that has a majority will send a message, whatever the rest have granted.
	grantedInPart := t.said(store.Done) > 0 && named < t.majority()
	// A try has no recheck, so it must also allow for a grant that it has not heard of.
	mayBeGranted := t.trying() && !t.namesAWinner() && slices.ContainsFunc(t.jobs, (*job).mayHaveRun)
	switch {
	case grantedInPart || mayBeGranted:
		reply.Outcome = store.Split
		if t.trying() {
			reply.Ahead = t.rank()
		}
	case t.said(store.Unannounced) > 0:
		reply.Outcome = store.Unannounced
	case t.said(store.Foreign) > 0:
		reply.Outcome = store.Foreign
	}
	return reply
}

// mostNamed returns the holder that the most refusals name, and how many do. first is the head of
// Redis's queue on a server that names that holder. If none names a holder, it is the head on any
// server that tells of one.
func (t *tally) mostNamed() (holder store.Holder, first string, named int) {
	for _, j := range t.jobs {
		if named == 0 && first == "" {
			first = j.reply.First
		}
		owner := j.reply.Holder.Owner
		if n := t.naming(owner); owner != "" && n > named {
			holder = j.reply.Holder
			first = j.reply.First
			named = n
		}
	}
	return holder, first, named
}

// rank puts the processes that have split a vote in an order, though they cannot talk to each other.
//
// It counts the servers that replied without granting, and whose identities come before those of
// all that granted. If servers a, b and c each grant to a different process, those get the ranks
// 0, 1 and 2. No server grants to two, so no two rivals have the same rank.
func (t *tally) rank() int {
	return t.count(func(other *job) bool {
		if !other.replied() || other.done() {
			return false
		}
		grantedBefore := func(j *job) bool { return j.done() && j.member.identity() < other.member.identity() }
		return !slices.ContainsFunc(t.jobs, grantedBefore)
	})
}
