package main

import (
	"slices"
	"time"
)

// A reason says why the product does not promise to keep two holds apart. "" is none.
type reason string

const (
	unheardBreak  reason = "the holder could not hear of a break"
	holderCutOff  reason = "the holder was frozen or cut off"
	rivalIsNew    reason = "the rival had just started"
	hiddenByProxy reason = "a proxy hid the restart"
)

const (
	// rivalsPause is how long a process that knew the earlier primary takes no new lock on the next.
	rivalsPause = time.Second
	// redial is how soon a holder tries again to connect.
	redial = 500 * time.Millisecond
)

// A loss is a time in which a holder may trust a key that Redis has forgotten. It runs from the
// start of the fault until no hold can still rest on an answer from before its end.
type loss struct {
	from, until instant

	// Of a break:
	broken instant // when the fault ended; 0 if it was no break
	spared []int   // the clients that could be told of it

	// Of a restart or a failover:
	hidden  bool       // no client can see that the server is another
	cutOffs []deafness // in which a client may have been unable to reach the new primary
}

func (l loss) covers(t instant) bool { return l.from <= t && t <= l.until }

// excuses returns why h may have rested on a key that was gone while rival had the lock.
//
// A restart or a failover is no reason by itself. The rival pauses, and the holder is told meanwhile.
func (l loss) excuses(h, rival *hold) reason {
	switch {
	case !l.covers(h.end()) || slices.Contains(l.spared, h.client):
		return ""
	case l.broken != 0:
		return unheardBreak
	case l.hidden:
		return hiddenByProxy
	case rival.knownSince >= l.from:
		return rivalIsNew
	case l.cutsOff(h.client, rival.granted.add(-rivalsPause-redial), max(h.granted, rival.granted)):
		return holderCutOff
	}
	return ""
}

func (l loss) cutsOff(client int, from, until instant) bool {
	return slices.ContainsFunc(l.cutOffs, func(d deafness) bool {
		return d.client == client && d.from <= until && from <= d.mended
	})
}

// excuse sets aside each hold that clashed with another during a loss, for a reason, and ended before
// the loss did. They clash if both were valid at once, or if a process handed on a forgotten lock,
// with its old tokens, after the next grant.
//
// All other holds stay, and face the model. So nothing excuses a token that comes twice, or one
// below a token from before the fault.
func excuse(holds []*hold, losses []loss) (kept []*hold, excused []reason) {
	aside := map[*hold]bool{}
	for _, l := range losses {
		near := slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool {
			return h.asked > l.until || h.lastSeen() < l.from
		})
		slices.SortFunc(near, inTurn)
		for i, second := range near {
			for _, first := range near[:i] {
				if aside[first] || aside[second] {
					continue
				}
				if forgotten, why := l.settle(first, second); why != "" {
					aside[forgotten] = true
					excused = append(excused, why)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool { return aside[h] }), excused
}

// settle returns which of two holds to set aside, and why, if they clash and l excuses that.
func (l loss) settle(first, second *hold) (forgotten *hold, why reason) {
	sameToken := first.token != 0 && first.token == second.token
	if !jumped(first, second) || !l.covers(second.granted) || sameToken {
		return nil, ""
	}
	if why := l.excuses(first, second); why != "" {
		return first, why
	}
	// A break takes the key from the earlier token, and only a failover leaves a stale primary.
	if l.broken != 0 && second.token != 0 {
		return nil, ""
	}
	return second, l.excuses(second, first)
}
