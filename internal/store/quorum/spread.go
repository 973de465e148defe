package quorum

import (
	"time"

	"github.com/actorlock/actorlock/internal/store"
)

// A lock that was granted by a bare majority gets onto the other servers with its first renewal.
// Nobody renews a stand-in, so the vote that writes one must spread it. Otherwise:
//
//  1. A transfers a lock that it has on servers 1 and 2.
//  2. Server 1 comes back empty.
//  3. The ticket is good on server 2 alone, which looks like what is left of a used one.
//
// The vote does so with an offer: a Restore that writes the stand-in if the key is free. As with
// a renewal, a majority must first have confirmed that the lock was still held.
//
// Only a new stand-in is spread. One that is put back after a failed Resume is not, since its
// ticket may be in use at that moment.

// A rival's losing attempt may have the key for a round trip, all the more since the release has
// just woken that rival. So a server that has no room for the stand-in is asked again.
const (
	// maxOffers is how many offers a server gets at most.
	maxOffers = 4
	// offerPause is the time between two offers, beyond two of the server's round trips.
	offerPause = 5 * time.Millisecond
)

// spread offers the stand-in to each server that has just said that it lacks it, or ends the vote.
//
// A server that has yet to answer gets the offer only if it says so too. Otherwise:
//
//  1. The transfer runs on server 3, whose reply is slow.
//  2. The ticket is used on servers 2 and 3, and the lock is released.
//  3. The offer lands on server 3. With server 1, the ticket is good again.
func (v *vote) spread() {
	offer := v.request
	offer.Op = store.Restore
	// The stand-in is to end at the same time as on the servers that have it already.
	elapsed := v.voter.clock.Now().Sub(v.reply.Sent)
	offer.StandIn.TTL -= elapsed
	if v.offers == maxOffers || offer.StandIn.TTL <= 0 {
		v.enter(over, nil)
		return
	}
	earlier := v.jobs
	v.offers++
	v.enter(spreading, &offer)
	for _, j := range earlier {
		wasOffer := j.req.Op == store.Restore
		switch {
		case j.reply.Outcome == store.Lost:
			v.sendAndCount(j.member, &offer, store.Holding)
		case !j.answered() && !wasOffer && j.member.has(j):
			late := v.sendInBackground(j.member, &offer, store.Holding)
			late.mends = j
		}
	}
	if len(v.jobs) == 0 {
		v.enter(over, nil)
		return
	}
	v.step()
}

// waitForOffers does the work of vote.waiting for the stage spreading.
//
// It waits for the answers, so that no Resume overtakes an offer, which would then leave a stand-in
// that nobody takes away. It also waits out the pause before the next offer, if one is needed.
func (v *vote) waitForOffers(now time.Time) (timeLeft time.Duration, waits bool) {
	for _, j := range v.jobs {
		switch {
		case !j.answered():
			untilStalled := j.member.miss(now)
			timeLeft = max(timeLeft, untilStalled)
		case j.reply.Outcome == store.Lost && v.offers < maxOffers:
			pause := offerPause + 2*j.member.rtt
			untilNextOffer := pause - now.Sub(v.began)
			timeLeft = max(timeLeft, untilNextOffer)
		}
	}
	return timeLeft, timeLeft > 0
}
