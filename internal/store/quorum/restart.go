package quorum

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Any two majorities share a server, and that server refuses the second of two rivals. But it does
// not if it has restarted in between:
//
//  1. A holds a lock on servers 1 and 2.
//  2. Server 2 comes back empty.
//  3. Servers 2 and 3 grant the lock to B.
//
// Only server 1 can save A. So a grant that needs a restarted server waits for the other servers.
// It fails if one of them refuses, or is silent and may know of a holder. Even a refusal that
// names no holder counts, since A's request may be about to reach that server.
//
// It would be simpler to leave a restarted server out of all votes for a while. But then a rolling
// restart would stop all locks.

const (
	// together is how close the starts of servers must be for them to count as a new deployment,
	// which has forgotten nothing. It allows for a server giving its age in whole seconds.
	together = 2500 * time.Millisecond
	// longestHold is how long a restart counts, unless the lease is longer. Until then a grant may
	// have to wait for the slowest server.
	longestHold = time.Hour
	// agelessWait is how long a grant waits for a silent server, if it needs a server that hides its
	// age. Such a server may have restarted at any time, and the wait keeps a hiccup of the silent
	// one from giving a second holder. To wait for good would let one server stop all locks.
	agelessWait = time.Second
)

// An incarnation is the life of a server from one start to the next.
type incarnation struct {
	// id is Redis's run_id. It is "" if the server has not replied yet, or hides its age.
	id string
	// started is when the incarnation began, on this process's clock. If it replaces another, that
	// is taken to be when it first replied. It is zero if it is unknown.
	started time.Time
	// replaces says that this process knew another incarnation at the same address.
	replaces bool
}

// meet notes who gave a member's latest reply. If the address has come to lead to another server,
// that counts as a restart just now, however old the other server is.
func (inc *incarnation) meet(peer *store.Peer, now time.Time) {
	if inc.id == "" {
		*inc = incarnation{id: peer.RunID, started: peer.Started}
	} else if peer.RunID != inc.id {
		*inc = incarnation{id: peer.RunID, started: now, replaces: true}
	}
}

// down reports whether nothing listens at j's address. No server there can then know of a holder.
//
// A vote stops waiting for a server once any call to it fails, so that call's error stands for
// j's. Otherwise:
//
//  1. An attempt fails as the server dies, and its undo is queued for that server.
//  2. The next attempt waits behind the undo, which finds that nothing listens.
//  3. That attempt has no error of its own, and so fails too. Its undo holds up the third.
func (j *job) down() bool {
	err := j.err
	if !j.answered() {
		err = j.member.failureSince(j.vote.began)
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// unheard reports whether j's server has not replied, though it may be running.
func (j *job) unheard() bool { return !j.replied() && !j.down() }

// restarted reports whether m has restarted within some time. A young server has restarted if this
// process knew the incarnation before it, or if another server is clearly older. Otherwise it is
// part of a new deployment.
//
// assumeWorst says what to make of a server whose age is unknown. With it, m counts as just
// restarted, and any other server counts as older than m. Without it, an unknown age counts for
// nothing, since otherwise one server that hangs would stop a new deployment.
func (v *vote) restarted(m *member, within time.Duration, assumeWorst bool) bool {
	inc := m.incarnation
	if inc.id == "" {
		return assumeWorst
	}
	// The age is taken at the start of the stage, which errs toward doubt.
	age := v.began.Sub(inc.started)
	if age >= within {
		return false
	}
	if inc.replaces {
		return true
	}
	older := func(j *job) bool {
		other := j.member.incarnation
		ageCounts := other.id != "" || assumeWorst
		// An unknown start is the zero time, and so is long before any other.
		startedEarlier := inc.started.Sub(other.started) > together
		return !j.down() && ageCounts && startedEarlier
	}
	return slices.ContainsFunc(v.jobs, older)
}

// needsRestarted reports whether an acquire has no majority without the servers that have
// restarted within some time.
func (v *vote) needsRestarted(within time.Duration, assumeWorst bool) bool {
	fromNothing := v.req.Op == store.Acquire && !v.req.Keep.Any() && !v.req.Want.Resume
	if !fromNothing {
		// Any other request is Done only where the server has remembered the key.
		return false
	}
	sound := v.count(func(j *job) bool { return j.done() && !v.restarted(j.member, within, assumeWorst) })
	return sound < v.majority()
}

// lease returns how long a hold on this key is taken to last unrenewed.
func (v *vote) lease() time.Duration { return max(v.voter.lease, v.req.Want.TTL, v.req.StandIn.TTL) }

// inDoubt reports whether a grant needs a server that may have restarted, so that a refusal by any
// other server counts against it.
//
// A hold that began after the restart cannot have been forgotten. But the age of a hold is not
// asked, since only its holder's wall clock could tell.
func (v *vote) inDoubt() bool {
	within := max(longestHold, v.lease())
	return v.needsRestarted(within, true)
}

// needsAll reports whether a grant needs a server that is known to have restarted within the
// lease. Even the silence of another server then counts against it.
func (v *vote) needsAll() bool { return v.needsRestarted(v.lease(), false) }

// needsAgeless reports whether a grant in doubt has no majority without the servers that hide their age.
func (v *vote) needsAgeless() bool {
	if !v.inDoubt() {
		return false
	}
	ofKnownAge := v.count(func(j *job) bool { return j.done() && j.member.incarnation.id != "" })
	return ofKnownAge < v.majority()
}

// doubt takes back the verdict on a grant, if a server that did not join in may know of a hold
// that a restarted one has forgotten. That server's refusal becomes the quorum's. Its silence
// becomes an error, unless another server has refused.
func (v *vote) doubt() {
	for _, j := range v.jobs {
		objects := j.replied() && !j.done()
		if objects && v.inDoubt() {
			v.reply = v.refusal()
			v.err = nil
			// A waiter waits as that server says. A try is left with the quorum's outcome, as a rule
			// Split, so that it votes again: the one in its way may be a rival that is losing too.
			if v.req.Place.Patience > 0 {
				v.reply.Outcome = j.reply.Outcome
				v.reply.Wait = j.reply.Wait
			}
			return
		}
		if j.unheard() && v.needsAll() {
			cause := fmt.Errorf("a server has started within the lease, and %s, which may know of a holder, does not answer", j.member.Name)
			v.fail(&errs.Fault{Err: cause})
		}
	}
}

// lossInDoubt reports whether a minimum hold seems lost only because servers have restarted,
// while another server has not replied. Its release must then be made again. Otherwise:
//
//  1. A holds a lock on servers 1 and 2, and server 1 comes back empty.
//  2. Its release finds nothing on servers 1 and 3, and fails to reach server 2.
//  3. A's next Acquire clears the key from server 2, which alone could refuse a rival.
func (v *vote) lossInDoubt() bool {
	beginsMinHold := v.req.Op == store.Release && v.req.StandIn.New
	if !beginsMinHold || v.won() {
		return false
	}
	return v.count((*job).unheard) > 0 && !v.lostWithoutRestarts()
}

// lostWithoutRestarts reports whether the key would be lost even if no server had forgotten it.
func (v *vote) lostWithoutRestarts() bool {
	lost := v.count(func(j *job) bool {
		if j.reply.Outcome != store.Lost {
			return false
		}
		// A server that has a broken stake has not forgotten the key.
		forgot := !j.reply.Broken && v.restarted(j.member, v.lease(), false)
		return !forgot
	})
	return lost > v.spare()
}
