package quorum

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A lock that was granted by a bare majority gets onto the other servers with its first
// renewal. Nobody renews a bar, so the vote that writes it must see to that. Otherwise:
//
//  1. A transfers a lock that it has on servers 1 and 2.
//  2. Server 1 comes back empty.
//  3. The ticket is good on server 2 alone, which looks like what is left of a used one.
//
// As with a renewal, a majority must first have confirmed that the lock was still held.
// A bar that is put back is not spread, since its ticket may be in use at that moment.

const (
	// A rival's losing attempt may be in the way for a round trip, all the more since
	// the release has just woken it. So a server that has no room is asked again.
	maxOffers  = 4
	offerPause = 5 * time.Millisecond
)

// spread offers the bar to each server that has just said that it lacks it, or ends the vote.
//
// A server that has yet to answer gets the offer only if it says so too. Otherwise:
//
//  1. The transfer runs on server 3, whose reply is slow.
//  2. The ticket is used on servers 2 and 3, and the lock is released.
//  3. The offer lands on server 3. With server 1, the ticket is good again.
func (v *vote) spread() {
	offer := v.request
	offer.Op = store.Restore
	offer.StandIn.TTL -= v.voter.clock.Now().Sub(v.reply.Sent)
	if v.offers == maxOffers || offer.StandIn.TTL <= 0 {
		v.enter(over, nil)
		return
	}
	earlier := v.jobs
	v.offers++
	v.enter(spreading, &offer)
	for _, j := range earlier {
		if j.reply.Outcome == store.Lost {
			v.jobs = append(v.jobs, v.send(j.member, &offer, store.Holding))
		} else if !j.answered() && j.req.Op != store.Restore && j.member.has(j) {
			late := v.send(j.member, &offer, store.Holding)
			late.mends = j
			j.member.detach(late, v.began)
		}
	}
	if len(v.jobs) == 0 {
		v.enter(over, nil)
		return
	}
	v.step()
}

// waitForOffers is waiting for that stage. The answers are waited for, so that no Resume
// overtakes an offer, and leaves a bar behind that nobody will take away.
func (v *vote) waitForOffers(now time.Time) (patience time.Duration, waits bool) {
	for _, j := range v.jobs {
		if !j.answered() {
			patience = max(patience, j.member.miss(now))
		} else if j.reply.Outcome == store.Lost && v.offers < maxOffers {
			patience = max(patience, offerPause+2*j.member.rtt-now.Sub(v.began))
		}
	}
	return patience, patience > 0
}
