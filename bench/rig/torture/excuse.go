package main

import "slices"

// A loss is a time in which a holder may trust a key that Redis has forgotten. It runs from the
// start of the fault until no hold can still rest on an answer from before its end.
type loss struct {
	from, until instant
	broken      instant // when the fault ended, if it was a break
	spared      []int   // the clients that could be told of that
}

func (l loss) covers(t instant) bool { return l.from <= t && t <= l.until }

// forgets reports whether h may rest on a key that is gone.
func (l loss) forgets(h *hold) bool { return l.covers(h.end()) && !slices.Contains(l.spared, h.client) }

// excuse sets aside each hold that clashed with another during a loss, and ended before the loss
// did. They clash if both were valid at once, or if a process handed on a forgotten lock, with its
// old tokens, after the next grant.
//
// All other holds stay, and face the model. So nothing excuses a token that comes twice, or one
// below a token from before the fault.
func excuse(holds []*hold, losses []loss) (kept []*hold, excused int) {
	aside := map[*hold]bool{}
	for _, l := range losses {
		near := slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool {
			return h.asked > l.until || max(h.granted, h.validAt) < l.from
		})
		slices.SortFunc(near, inTurn)
		for i, second := range near {
			for _, first := range near[:i] {
				switch {
				case aside[first] || aside[second] || !jumped(first, second) || !l.covers(second.granted):
				case first.token != 0 && first.token == second.token:
				case l.forgets(first):
					aside[first] = true
				// A break takes the key from the earlier token, and only a failover leaves a stale primary.
				case l.forgets(second) && (l.broken == 0 || second.token == 0):
					aside[second] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool { return aside[h] }), len(aside)
}
