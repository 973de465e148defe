package quorum

import (
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Recall implements store.Pending. A vote can be recalled only while no server has been sent it.
func (v *vote) Recall() bool {
	v.voter.mu.Lock()
	defer v.voter.mu.Unlock()
	if v.stage != asking {
		return false
	}
	recalled := v.recallJobs()
	for _, j := range v.jobs {
		switch {
		case j.answered():
			// The job has left its queue.
		case recalled:
			j.member.remove(j)
		case v.req.Op == store.Renew:
			// The holder has a more urgent call to make, which must now wait for this renewal.
			j.reclassify(store.Holding)
		}
		// If the job was taken back and has not been removed, this returns it to the sender.
		j.member.advance(j.member.queues[v.req.Key])
	}
	if recalled {
		v.stage = over
	}
	return recalled
}

// recallJobs takes all unanswered jobs back from their senders, and reports whether no job had
// been sent. If one had, some of the others may have been taken back all the same.
func (v *vote) recallJobs() bool {
	holdups := v.failures((*job).holdup)
	if len(holdups) < len(v.jobs) {
		return false
	}
	for _, j := range v.jobs {
		if j.answered() {
			continue
		}
		// The senders do not stop for the Voter's mutex, so j may have been sent since the look above.
		unsent := j.recall()
		if !unsent {
			return false
		}
	}
	return true
}

// Holdup implements store.Pending. A request counts as sent once a majority has it.
func (v *vote) Holdup() error {
	v.voter.mu.Lock()
	defer v.voter.mu.Unlock()
	if v.stage != asking {
		return nil // and if it was recalled, its jobs are in no queue that could be asked
	}
	holdups := v.failures((*job).holdup)
	if len(holdups) > v.spare() {
		return errs.WithUnsent(v.shortfall(holdups), true)
	}
	return nil
}
