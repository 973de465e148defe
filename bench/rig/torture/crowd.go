package main

import (
	"cmp"
	"fmt"
	"slices"
)

// A crowd is the holds of one name that were certainly valid at one moment.
type crowd []*hold

// fault says what is wrong with the crowd, if anything. Exclusive holds that meet only each other
// are left to the model.
//
// The last of the crowd to take permits was admitted by its own limit. Its process may have been
// slow to record that, so which one it was is unknown, and the highest limit is the bound.
func (c crowd) fault() string {
	var writers, permits, limit int
	for _, h := range c {
		if !h.shares() {
			writers++
		}
		permits, limit = permits+h.Weight, max(limit, h.Limit)
	}
	switch {
	case writers > 0 && writers < len(c):
		return "a shared hold beside an exclusive one"
	case permits > limit:
		return fmt.Sprintf("%d permits in use under a limit of %d", permits, limit)
	}
	return ""
}

// withoutExcused returns the holds that no loss excuses at that time, and the reason of one that it does.
func (c crowd) withoutExcused(losses []loss, at instant) (rest crowd, why reason) {
	for _, h := range c {
		if own := c.excuseOf(h, losses, at); own != "" {
			why = own
		} else {
			rest = append(rest, h)
		}
	}
	return rest, why
}

func (c crowd) excuseOf(h *hold, losses []loss, at instant) reason {
	for _, l := range losses {
		for _, rival := range c {
			if why := l.excuses(h, rival); why != "" && rival != h && l.covers(at) {
				return why
			}
		}
	}
	return ""
}

// A census is what a walk through the crowds of one name found.
type census struct {
	joined     int // shared holds that began beside one of another process, and not by a loss
	excused    []reason
	violations []string
}

// takeCensus looks at the crowd just after each grant. The holds that a loss excuses need not fit.
func takeCensus(holds []*hold, losses []loss) (c census) {
	seen := slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool { return h.validAt == 0 })
	slices.SortFunc(seen, func(a, b *hold) int { return cmp.Compare(a.granted, b.granted) })

	var inside crowd
	for _, next := range seen {
		inside = slices.DeleteFunc(inside, func(h *hold) bool { return h.validAt <= next.granted })
		strict := !slices.ContainsFunc(losses, func(l loss) bool { return l.covers(next.granted) })
		if strict && next.shares() && slices.ContainsFunc(inside, func(h *hold) bool { return h.client != next.client }) {
			c.joined++
		}
		if inside = append(inside, next); inside.fault() == "" {
			continue
		}
		remembered, why := inside.withoutExcused(losses, next.granted)
		if fault := remembered.fault(); fault != "" {
			c.violations = append(c.violations, fmt.Sprint(fault, ": ", remembered))
		} else {
			c.excused = append(c.excused, why)
		}
	}
	return c
}
