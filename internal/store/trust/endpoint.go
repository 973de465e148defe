package trust

import (
	"cmp"
	"time"
)

// maxFailoverHold is the longest that calls wait for the outcome of one attempt at a failover.
const maxFailoverHold = 3 * time.Second

// A contact is an address at which a sentinel is asked.
type endpoint struct {
	addr    string
	inURL   bool      // the URL has it
	addedAt time.Time // when it was first to be asked
	wasOurs bool      // one of ours has answered here, or has been listed here

	view       *View     // its latest answer, which stands until it has been absent; nil if there is none
	heardAt    time.Time // when that came
	ours       bool      // it is that of one of ours
	mayBeAlias bool      // it has no id, and answers at an address that its fellows do not list
	supports   bool      // it is ours, and names the chosen primary
	mayReplace bool      // a failover by it would replace the chosen primary

	missedAt    time.Time // since when it has failed to answer; zero if it answered the latest question
	connRefused bool      // nothing listened there, the latest time

	failoverAt time.Time // when it was first known to be trying a failover; zero if it is not
}

// identity falls back on the address, for a user who may not ask for the id. c must have a view.
func (c *endpoint) identity() string { return cmp.Or(c.view.ID, c.addr) }

// hasIdentity reports whether its identity is the best proof of who it is that there can be.
func (c *endpoint) hasIdentity() bool { return c.view.ID != "" || len(c.view.Peers) == 0 }

// belongsWith reports whether two answers show their sentinels to be of one group.
func (c *endpoint) belongsWith(other *endpoint) bool {
	switch {
	case c.identity() == other.identity(), c.view.sharesAPeerWith(other.view):
		return true
	case c.view.ID == "": // only a pair has no third to share, and must go by addresses
		isPair := len(c.view.Peers) == 1 || len(other.view.Peers) == 1
		return isPair && c.view.listsAddress(other) && other.view.listsAddress(c)
	case len(c.view.Peers) == 0, len(other.view.Peers) == 0: // as after SENTINEL RESET
		return c.view.lists(other.view.ID) || other.view.lists(c.view.ID)
	}
	return c.view.lists(other.view.ID) && other.view.lists(c.view.ID)
}

// answering reports whether it has answered the latest question.
func (c *endpoint) answering() bool { return c.view != nil && c.missedAt.IsZero() }

// awaited reports whether its first question is still open.
func (c *endpoint) awaited() bool { return c.view == nil && c.missedAt.IsZero() }

// vouchedUntil returns until when its answer vouches for the chosen primary, which is when
// the next answer is overdue. That is the zero time if it does not.
func (c *endpoint) vouchedUntil() time.Time {
	if !c.supports || !c.answering() || !c.view.vouches() {
		return time.Time{}
	}
	return c.heardAt.Add(askUsually + askInDoubt)
}

// failingOver reports whether it may be about to replace the chosen primary.
func (c *endpoint) failingOver(now time.Time) bool {
	return c.mayReplace && !c.failoverAt.IsZero() && now.Sub(c.failoverAt) < maxFailoverHold
}
