package main

import (
	"math/rand/v2"
	"slices"
)

// recovery is how long after a fault a client may still be without its subscriptions.
const recovery = 2 * lease

// A reach says whether a fault leaves a client able to reach a new primary within the pause.
type reach bool

const (
	cutOff  reach = false
	inReach reach = true
)

// A deafness is a time in which a fault touched a client.
type deafness struct {
	client       int
	from, mended instant
	reach        reach
}

// until returns when a notice is again sure to reach the client within the grace.
func (d deafness) until() instant { return d.mended.add(recovery) }

// disturb records that a fault touches these clients, from now until the result is called.
func disturb(members ...*member) (mended func()) { return beginDeafness(members, cutOff) }

func beginDeafness(members []*member, r reach) (mended func()) {
	began := now()
	return func() {
		for _, m := range members {
			m.journal.deafen(deafness{client: m.orders.Client, from: began, mended: now(), reach: r})
		}
	}
}

// disturbingAll returns the faults, each of which then counts as touching every client.
func disturbingAll(fleet []*member, faults []fault) []fault {
	faults = slices.Clone(faults)
	for i, f := range faults {
		faults[i].inject = func(rng *rand.Rand) error {
			defer beginDeafness(fleet, inReach)()
			return f.inject(rng)
		}
	}
	return faults
}

// spare takes the clients that could be told out of each break's loss. It drops the breaks that
// then excuse nobody, and counts them. To the other losses it adds who was cut off.
func spare(losses []loss, deaf []deafness) (left []loss, strictBreaks int) {
	cutOffs := slices.DeleteFunc(slices.Clone(deaf), func(d deafness) bool { return d.reach == inReach })
	for _, l := range losses {
		if l.broken == 0 {
			l.cutOffs = cutOffs
			left = append(left, l)
			continue
		}
		for client := range clientCount {
			if !slices.ContainsFunc(deaf, func(d deafness) bool {
				return d.client == client && d.from <= l.broken.add(grace) && l.from <= d.until()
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
