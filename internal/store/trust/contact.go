package trust

import (
	"cmp"
	"time"
)

// maxFailoverHold is the longest that calls wait for the outcome of one attempt at a failover.
const maxFailoverHold = 3 * time.Second

// A contact is an address at which a sentinel is asked.
type contact struct {
	addr    string
	given   bool      // the URL has it
	namedBy string    // or else the sentinel that does
	addedAt time.Time // when it was first to be asked
	member  string    // the sentinel of ours that was last known here; "" if none was

	view     *View     // its latest answer, which stands until it has been absent; nil if there is none
	heardAt  time.Time // when that came
	supports bool      // the answer is that of one of ours, and names the chosen primary

	missedAt time.Time // since when it has failed to answer; zero if it answered the latest question
	refused  bool      // nothing listened there, the latest time

	failoverAt time.Time // when it was first known to be trying a failover; zero if it is not
}

// identity falls back on the address, for a user who may not ask for the id. c must have a view.
func (c *contact) identity() string { return cmp.Or(c.view.ID, c.addr) }

// awaited reports whether its first question is still open.
func (c *contact) awaited() bool { return c.view == nil && c.missedAt.IsZero() }

// vouchedUntil returns until when its answer vouches for the chosen primary, which is when
// the next answer is overdue. That is the zero time if it does not.
func (c *contact) vouchedUntil() time.Time {
	if !c.supports || !c.missedAt.IsZero() || !c.view.vouches() {
		return time.Time{}
	}
	return c.heardAt.Add(askUsually + askInDoubt)
}

// failingOver reports whether it may be about to replace the chosen primary.
func (c *contact) failingOver(now time.Time) bool {
	return c.supports && !c.failoverAt.IsZero() && now.Sub(c.failoverAt) < maxFailoverHold
}
