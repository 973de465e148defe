package lock

import "errors"

// checkInvariants returns the invariants that do not hold. They all hold between steps, and
// the tests look after each.
func (l *Lock) checkInvariants(now Instant) error {
	var broken []error
	must := func(holds bool, what string) {
		if !holds {
			broken = append(broken, errors.New(what))
		}
	}
	t := &l.tenure

	for p, claims := range [...]list{queued: l.queue.list, holding: t.holders, unlocking: l.debt.unlocking} {
		for c := range claims.all {
			must(c.phase == phase(p), "a claim is in the list of its phase")
			claims.len--
		}
		must(claims.len == 0, "a list knows its length")
	}

	var used, alerts int
	for c := range t.holders.all {
		must(c.Shared == t.shared, "holders are of their tenure's mode")
		must(c.Deadline < c.expiry, "a holder is told before its lease ends")
		must(now < t.firstExpiry && t.firstExpiry <= c.expiry && c.expiry <= t.lastExpiry, "every lease lies within the bounds")
		used += c.Weight
		if c.wantsAlert {
			alerts++
		}
	}
	must(used == t.used && alerts == t.alerts, "a tenure's counts are those of its holders")
	must(l.held() == (t.holders.len > 0), "there is a tenure while there is a holder")
	must(t.shared || t.holders.len <= 1, "an exclusive tenure has one holder")
	must(t.used <= t.permits && t.permits <= l.debt.permits, "the permits in use have been granted, and are owed in the end")
	must(!l.held() || (l.debt.keyUntil != LongAgo && !l.debt.owesStandIn()), "the debt covers the tenure's key")
	must(!l.held() || l.conversation.grantSerial > l.conversation.removedSerial, "a tenure rests on a grant that has not been removed")
	must(!l.heldAlone() || l.debt.placeUntil == LongAgo, "an exclusive holder has no place in the queue")
	must(l.owesKey() || (l.debt.unlocking.len == 0 && !l.debt.owesStandIn()), "an unlock or a stand-in waits only for a key that is owed")
	must(l.queue.len > 0 || l.place.refusal == nil, "only waiters have a position")
	if c := l.place.refusal; c != nil && c.Place.Heir && c.Serial == l.conversation.serial {
		must(l.conversation.call == nil && !l.held() && !l.owesKey(), "an heir has nothing, and no call in flight, that could give its key up")
	}
	tries := 0
	for c := range l.queue.all {
		if c.Try {
			tries++
		}
	}
	must(l.queue.trying == tries, "the queue counts its tries")
	must(l.queue.len == 0 || !l.closed, "a closed lock has no waiters")
	return errors.Join(broken...)
}
