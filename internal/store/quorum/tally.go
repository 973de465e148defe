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

func (n groupSize) majority() int { return int(n)/2 + 1 }

// spare is how many servers a majority can do without.
func (n groupSize) spare() int { return int(n) - n.majority() }

// ofMajority returns the least bound that a majority of the values keep to: of
// waits, when a majority will be over.
func ofMajority[T cmp.Ordered](n groupSize, values []T) T {
	slices.Sort(values)
	return values[n.majority()-1]
}

// A failure is one server's error.
type failure struct {
	server string
	err    error
}

// sameServer is the error of two URLs, by position, that lead to one server.
type sameServer [2]int

func (s sameServer) Unwrap() error { return errs.ErrInvalid }

func (s sameServer) Error() string {
	return fmt.Sprintf("%v: URLs %d and %d name the same server", errs.ErrInvalid, min(s[0], s[1])+1, max(s[0], s[1])+1)
}

// shortfall explains why a majority did not agree. It is lasting only if the
// lasting failures alone rule one out. It names a lasting failure if there is
// one, since that is what somebody must mend.
func (n groupSize) shortfall(failures []failure) error {
	cause, lasting, invalid := errSilent, 0, 0
	for _, f := range failures {
		if errs.Lasting(f.err) {
			lasting++
		} else if lasting > 0 {
			continue
		}
		if fault, ok := errors.AsType[*errs.Fault](f.err); ok {
			cause = fmt.Errorf("%s: %w", f.server, fault.Err)
		} else if invalid++; invalid > n.spare() || errors.As(f.err, new(sameServer)) {
			return f.err
		} else {
			cause = fmt.Errorf("%s: %s", f.server, f.err.Error()) // of one server, not of the call
		}
	}
	return &errs.Fault{Err: fmt.Errorf("no majority of the %d servers: %w", n, cause), Lasting: lasting > n.spare()}
}

// A tally is what the servers have said to one request so far, and what that means.
type tally struct {
	groupSize
	req  *store.Request
	jobs []*job
}

func (t *tally) count(is func(*job) bool) (n int) {
	for _, j := range t.jobs {
		if is(j) {
			n++
		}
	}
	return n
}

func (t *tally) said(outcome store.Outcome) int {
	return t.count(func(j *job) bool { return j.reply.Outcome == outcome })
}

// failures returns those of the jobs for which errOf has an error.
func (t *tally) failures(errOf func(*job) error) (failures []failure) {
	for _, j := range t.jobs {
		if err := errOf(j); err != nil {
			failures = append(failures, failure{j.member.Name, err})
		}
	}
	return failures
}

func (t *tally) fault() error { return t.shortfall(t.failures(func(j *job) error { return j.err })) }

func (t *tally) complete() bool { return t.count((*job).answered) == len(t.jobs) }
func (t *tally) quorate() bool  { return t.count((*job).replied) >= t.majority() }
func (t *tally) won() bool      { return t.said(store.Done) >= t.majority() }

// failed reports whether so many servers have failed that no majority can reply.
func (t *tally) failed() bool { return t.count(func(j *job) bool { return j.err != nil }) > t.spare() }

// lost reports whether what the request relied on is known not to be on a majority.
func (t *tally) lost() bool { return t.said(store.Lost) > t.spare() }

// kept reports whether a majority has renewed what an Acquire keeps.
func (t *tally) kept() bool { return t.count((*job).replied)-t.said(store.Lost) >= t.majority() }

// sent reports whether the request may have run on a server that has answered.
func (t *tally) sent() bool {
	return t.count(func(j *job) bool { return j.answered() && !errs.Unsent(j.err) }) > 0
}

// holding reports whether a hold depends on the vote. A holder has more to lose
// than time, so it waits even for a stalled server whose vote would decide.
func (t *tally) holding() bool {
	return t.req.Keep.Any() || (t.req.Op != store.Acquire && !t.givingUp())
}

// givingUp reports whether the request leaves nothing that must be on a majority.
// A minimum hold must be, or this process's next Acquire would take over the key
// on a server that missed it.
func (t *tally) givingUp() bool {
	return t.req.Op == store.Release && !t.req.Keep.Any() && t.req.StandIn.TTL == 0
}

// trying reports whether the request is an Acquire whose caller will take a refusal for good.
func (t *tally) trying() bool { return t.req.Op == store.Acquire && t.req.Place.Patience == 0 }

// naming counts the servers whose refusal names owner. With none, the lock is kept for a waiter.
func (t *tally) naming(owner string) int {
	return t.count(func(j *job) bool { return j.refused() && j.reply.Holder.Owner == owner })
}

// namesAWinner reports whether a majority has refused for one and the same reason.
func (t *tally) namesAWinner() bool {
	return slices.ContainsFunc(t.jobs, func(j *job) bool { return t.naming(j.reply.Holder.Owner) >= t.majority() })
}

// beaten reports whether the request has not won, and no further answer can change why.
func (t *tally) beaten() bool {
	switch {
	case t.failed():
		// If it was sent to none of these, the rest can tell whether it was sent at all.
		return t.sent()
	case !t.quorate():
		return false
	case t.req.Want.Resume:
		// 1. Three processes resume with one ticket, and each gets one server.
		// 2. Each first hears Lost from the other two.
		// 3. If that settled it, all would give up a ticket that nobody has used.
		return false
	case t.trying() && !t.lost() && !t.namesAWinner():
		// 1. Three processes try a free lock, and each gets one server.
		// 2. Each first hears the refusals of the other two.
		// 3. If that settled it, all would give up a lock that nobody has.
		return false
	case t.req.Op == store.Acquire && t.kept():
		return t.count((*job).answered)-t.said(store.Done) > t.spare()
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
		return store.Reply{}, errs.WithUnsent(t.fault(), t.complete() && !t.sent())
	case t.lost() && (!acquire || t.said(store.Done) == 0):
		return t.merged(store.Lost), nil
	case t.givingUp():
		return t.merged(store.Done), nil
	case !acquire, t.req.Keep.Any() && !t.kept(), t.req.Want.Resume && !t.lost():
		return store.Reply{}, t.fault() // the silent servers may yet make a majority
	}
	return t.refusal(), nil
}

// merged returns the quorum's reply with an outcome, but for the fields of a refusal.
func (t *tally) merged(outcome store.Outcome) store.Reply {
	reply := store.Reply{Outcome: outcome}
	for _, j := range t.jobs {
		r := &j.reply
		if j.replied() && (reply.Sent.IsZero() || r.Sent.Before(reply.Sent)) {
			reply.Sent = r.Sent
		}
		reply.Wanted, reply.Evictable = reply.Wanted || r.Wanted, reply.Evictable || r.Evictable
		reply.Overlong = reply.Overlong || r.Overlong
		reply.Broken = reply.Broken || r.Broken
		reply.FirstToken, reply.LastToken = max(reply.FirstToken, r.FirstToken), max(reply.LastToken, r.LastToken)
	}
	reply.Found = t.req.Op == store.Acquire && t.count(func(j *job) bool { return j.replied() && !j.reply.Found }) <= t.spare()
	return reply
}

// refusal names the latest position that was given, and the holder that most servers name.
func (t *tally) refusal() store.Reply {
	reply, named := t.merged(store.Refused), 0
	reply.FirstToken, reply.LastToken, reply.Position = 0, 0, t.req.Place.Position
	var waits []time.Duration
	for _, j := range t.jobs {
		if j.replied() {
			waits, reply.Position = append(waits, j.reply.Wait), max(reply.Position, j.reply.Position)
			reply.Ahead = max(reply.Ahead, j.reply.Ahead)
		}
		if named == 0 {
			reply.First = cmp.Or(reply.First, j.reply.First)
		}
		owner := j.reply.Holder.Owner
		if n := t.naming(owner); owner != "" && n > named {
			reply.Holder, reply.First = j.reply.Holder, j.reply.First
			named = n
		}
	}
	reply.Wait = ofMajority(t.groupSize, waits)
	// A holder that has a majority will send a message, whatever the rest granted.
	granted := t.said(store.Done) > 0 && named < t.majority()
	// A try has no recheck, so it must also allow for a grant that it has not heard of.
	unheard := t.trying() && !t.namesAWinner() && slices.ContainsFunc(t.jobs, (*job).mayHaveRun)
	if granted || unheard {
		reply.Outcome = store.Split
		if t.trying() {
			reply.Ahead = t.rank()
		}
	} else if t.said(store.Unannounced) > 0 {
		reply.Outcome = store.Unannounced
	} else if t.said(store.Foreign) > 0 {
		reply.Outcome = store.Foreign
	}
	return reply
}

// rank orders those who have split a vote, with no word between them. It counts the servers
// that refused, and whose ids come before those of all that granted. No server grants to
// two, so no two rivals have the same rank.
func (t *tally) rank() int {
	return t.count(func(refuser *job) bool {
		before := func(j *job) bool { return j.done() && j.member.identity() < refuser.member.identity() }
		return refuser.replied() && !refuser.done() && !slices.ContainsFunc(t.jobs, before)
	})
}
