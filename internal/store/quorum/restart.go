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

// Two majorities share a server, which refuses the second. Unless it has restarted:
//
//  1. A holds a lock on servers 1 and 2.
//  2. Server 2 comes back empty.
//  3. Servers 2 and 3 grant it to B.
//
// Only server 1 can save A. So a grant that needs a restarted server waits for the
// rest, and fails if one of them refuses it, or may have a holder. Even a refusal that
// names no holder counts, since A's request may be about to reach that server. If a
// restarted server simply had no vote for a while, a rolling restart would stop all locks.

const (
	// Servers that started this close together are a new deployment, which has forgotten
	// nothing. A server gives its age in whole seconds.
	together = 2500 * time.Millisecond
	// A restart is forgotten after this long, or after the lease if that is longer.
	// Until then a grant may have to wait for the slowest server.
	longestHold = time.Hour
	// A server that hides its age may have restarted at any time. A grant that needs one waits this
	// long for a silent server, so that a hiccup there gives no second holder. To wait for good
	// would let one server stop all locks.
	agelessWait = time.Second
)

// A run is the life of a server from one start to the next.
type incarnation struct {
	id       string    // "" if the server has not said
	started  time.Time // on this process's clock
	replaces bool      // this process knew another run at the same address
}

// meet notes who gave a member's latest reply. An address that has come to lead to
// another server is as one whose server has just restarted.
func (r *incarnation) meet(peer *store.Peer, now time.Time) {
	if r.id == "" {
		*r = incarnation{id: peer.RunID, started: peer.Started}
	} else if peer.RunID != r.id {
		*r = incarnation{id: peer.RunID, started: now, replaces: true}
	}
}

// down reports whether nothing listens at j's address, and so nothing remembers.
func (j *job) down() bool { return errors.Is(j.err, syscall.ECONNREFUSED) }

// restarted reports whether m has restarted within some time. With assumeWorst, a server
// that hides its age is as young or as old as makes that so. Without, such an age counts
// for nothing, or one server that hangs would stop a new deployment.
func (v *vote) restarted(m *member, within time.Duration, assumeWorst bool) bool {
	r := m.incarnation
	if r.id == "" {
		return assumeWorst
	}
	older := func(j *job) bool {
		other := j.member.incarnation
		return !j.down() && (other.id != "" || assumeWorst) && r.started.Sub(other.started) > together
	}
	recent := v.began.Sub(r.started) < within // by the start of the vote, which errs toward doubt
	return recent && (r.replaces || slices.ContainsFunc(v.jobs, older))
}

// needsRestarted reports whether an acquire has no majority without the servers that have
// restarted within some time.
func (v *vote) needsRestarted(within time.Duration, assumeWorst bool) bool {
	// Any other request is Done only where the server has remembered the key.
	fresh := v.req.Op == store.Acquire && !v.req.Keep.Any() && !v.req.Want.Resume
	return fresh && v.count(func(j *job) bool { return j.done() && !v.restarted(j.member, within, assumeWorst) }) < v.majority()
}

func (v *vote) lease() time.Duration { return max(v.voter.lease, v.req.Want.TTL, v.req.StandIn.TTL) }

// inDoubt reports whether a refusal by any other server counts against a grant. The age
// of a hold there is not asked, since only its holder's wall clock could tell.
func (v *vote) inDoubt() bool { return v.needsRestarted(max(longestHold, v.lease()), true) }

// needsAll reports whether a grant rests on a restart so recent that silence counts against it.
func (v *vote) needsAll() bool { return v.needsRestarted(v.lease(), false) }

// needsAgeless reports whether a grant in doubt has no majority without the servers that hide their age.
func (v *vote) needsAgeless() bool {
	return v.inDoubt() && v.count(func(j *job) bool { return j.done() && j.member.incarnation.id != "" }) < v.majority()
}

// doubt takes back the verdict on a grant, if a server that did not join in may
// know of a hold that a restarted one has forgotten.
func (v *vote) doubt() {
	for _, j := range v.jobs {
		if j.replied() && !j.done() && v.inDoubt() {
			// A try must vote again, since the other may be a rival that is losing too.
			if v.reply, v.err = v.refusal(), nil; v.req.Place.Patience > 0 {
				v.reply.Outcome, v.reply.Wait = j.reply.Outcome, j.reply.Wait
			}
			return
		}
		if !j.replied() && !j.down() && v.needsAll() {
			cause := fmt.Errorf("a server has started within the lease, and %s, which may know of a holder, does not answer", j.member.Name)
			v.reply, v.err = store.Reply{}, &errs.Fault{Err: cause}
		}
	}
}

// lossInDoubt reports whether a minimum hold seems lost only for servers that have restarted,
// while another has not confirmed it. Its release must then be made again. Otherwise:
//
//  1. A holds a lock on servers 1 and 2, and server 1 comes back empty.
//  2. Its release finds nothing on servers 1 and 3, and fails to reach server 2.
//  3. A's next Acquire clears the key from server 2, which alone could refuse a rival.
func (v *vote) lossInDoubt() bool {
	if v.req.Op != store.Release || !v.req.StandIn.New || v.won() {
		return false
	}
	unheard := v.count(func(j *job) bool { return !j.replied() && !j.down() })
	return unheard > 0 && !v.lostWithoutRestarts()
}

// lostWithoutRestarts reports whether the key would be lost even if no server had forgotten it.
func (v *vote) lostWithoutRestarts() bool {
	forgot := func(j *job) bool { return !j.reply.Broken && v.restarted(j.member, v.lease(), false) }
	return v.count(func(j *job) bool { return j.reply.Outcome == store.Lost && !forgot(j) }) > v.spare()
}
