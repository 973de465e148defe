package main

import (
	"math/rand/v2"
	"slices"
)

// recovery is how long after a fault a client may still be without its subscriptions.
const recovery = 2 * lease

// A deafness is a time in which a notice may not reach a client within the grace.
type deafness struct {
	client      int
	from, until instant
}

// disturb records that a fault touches these clients, from now until the result is called.
func disturb(members ...*member) (mended func()) {
	began := now()
	return func() {
		for _, m := range members {
			m.journal.deafen(deafness{m.orders.Client, began, now().add(recovery)})
		}
	}
}

// disturbingAll returns the faults, each of which then counts as touching every client.
func disturbingAll(fleet []*member, faults []fault) []fault {
	faults = slices.Clone(faults)
	for i, f := range faults {
		faults[i].inject = func(rng *rand.Rand) error {
			defer disturb(fleet...)()
			return f.inject(rng)
		}
	}
	return faults
}

// spare takes the clients that could be told out of each break's loss. It drops the breaks that
// then excuse nobody, and counts them.
func spare(losses []loss, deaf []deafness) (left []loss, strictBreaks int) {
	for _, l := range losses {
		for client := range clientCount {
			if l.broken != 0 && !slices.ContainsFunc(deaf, func(d deafness) bool {
				return d.client == client && d.from <= l.broken.add(grace) && l.from <= d.until
			}) {
				l.spared = append(l.spared, client)
			}
		}
		if len(l.spared) == clientCount {
			strictBreaks++
		} else {
			left = append(left, l)
		}
	}
	return left, strictBreaks
}
