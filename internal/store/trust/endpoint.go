package trust

import (
	"cmp"
	"time"
)

// maxFailoverHold is the longest that calls wait for the outcome of one attempt at a failover.
const maxFailoverHold = 3 * time.Second

// An endpoint is an address at which a sentinel is asked, and what is known of whoever answers there.
// One sentinel may answer at two endpoints, and an endpoint may pass from one sentinel to another.
type endpoint struct {
	// addr is the host and port. It never changes, and no two endpoints have the same.
	addr string
	// inURL says that the URL has the address. Such an endpoint is never forgotten.
	inURL bool
	// addedAt is when the address became known. The first choice counts its wait for an answer from then.
	addedAt time.Time

	// view is the latest answer. It is nil before the first, and again once the endpoint has
	// failed to answer for as long as absence.
	view *View
	// heardAt is when the latest answer came. It is zero before the first.
	heardAt time.Time
	// missingSince is when the endpoint began to fail to answer. It is zero if it answered the
	// latest question, or if the first is still open.
	missingSince time.Time
	// connRefused says that the latest question failed since nothing listens at the address. It is
	// false while missingSince is zero.
	connRefused bool
	// failoverAt is when the sentinel announced a failover, or else first showed one in a view. It
	// is zero if the sentinel is not known to be trying one.
	failoverAt time.Time

	// Sentinels.Choose works out the rest from the views of all endpoints.

	// mayBeAlias says that the sentinel gives no id, and answers at an address that no sentinel
	// lists. It may be counted already under another address, so it adds no vote. This means nothing
	// while view is nil.
	mayBeAlias bool
	// ours says that view is that of one of our sentinels. It is false while view is nil.
	ours bool
	// supports says that the sentinel is ours, and names the chosen primary.
	supports bool
	// mayReplace says that a failover by this sentinel would replace the chosen primary. It is
	// true whenever supports is.
	mayReplace bool
	// wasOurs says that a supporter has answered at this address, or has listed it. It stays true
	// until the URL introduces another group.
	wasOurs bool
}

// identity returns the sentinel's id, or its address for a user who may not ask for the id.
// e must have a view.
func (e *endpoint) identity() string { return cmp.Or(e.view.ID, e.addr) }

// hasIdentity reports whether identity is the best evidence there can be of who the sentinel is.
// The address is that only if the sentinel lists nobody, since a list has ids. e must have a view.
func (e *endpoint) hasIdentity() bool { return e.view.ID != "" || len(e.view.Peers) == 0 }

// belongsWith reports whether two answers show their sentinels to be of one group.
// Both endpoints must have a view.
func (e *endpoint) belongsWith(other *endpoint) bool {
	// They are one sentinel at two addresses, or both list the same third one.
	if e.identity() == other.identity() || e.view.sharesAPeerWith(other.view) {
		return true
	}

	// The user may not ask for ids. Lists have them all the same, so a larger group has passed
	// the test above. Only a pair has no third sentinel to share, and must go by addresses.
	if e.view.ID == "" {
		isPair := len(e.view.Peers) == 1 || len(other.view.Peers) == 1
		return isPair && e.view.listsAddress(other) && other.view.listsAddress(e)
	}

	listsOther := e.view.lists(other.view.ID)
	listedByOther := other.view.lists(e.view.ID)

	// One of them lists nobody, as after SENTINEL RESET, so the word of the other has to do.
	if len(e.view.Peers) == 0 || len(other.view.Peers) == 0 {
		return listsOther || listedByOther
	}

	// Each must list the other, since a sentinel that has left for another group stays in its old peers' lists.
	return listsOther && listedByOther
}

// answering reports whether the endpoint has answered the latest question.
func (e *endpoint) answering() bool { return e.view != nil && e.missingSince.IsZero() }

// awaited reports whether the first question to the endpoint is still open.
func (e *endpoint) awaited() bool { return e.view == nil && e.missingSince.IsZero() }

// vouchedUntil returns until when the endpoint's answer vouches for the chosen primary, which is
// until its next answer is overdue. It returns the zero time if the answer does not vouch.
func (e *endpoint) vouchedUntil() time.Time {
	if !e.supports || !e.answering() || !e.view.vouches() {
		return time.Time{}
	}
	return e.heardAt.Add(askUsually + askInDoubt)
}

// failingOver reports whether the sentinel may be about to replace the chosen primary.
func (e *endpoint) failingOver(now time.Time) bool {
	return e.mayReplace && !e.failoverAt.IsZero() && now.Sub(e.failoverAt) < maxFailoverHold
}
