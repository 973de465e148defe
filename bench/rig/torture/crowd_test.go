package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCensus(t *testing.T) {
	during := func(c claim, from, until instant) *hold {
		h := held(0, from-1, from, until)
		h.claim, h.client = c, int(from)
		return h
	}
	write, read := claim{Mode: exclusive}, claim{Mode: reader}
	take := func(weight, limit int) claim { return claim{heavy, limit, weight} }
	losses := []loss{{from: 100, until: 200, hidden: true}}

	for name, c := range map[string]struct {
		joined, excused, violations int
		holds                       []*hold
	}{
		"readers side by side":         {1, 0, 0, []*hold{during(read, 2, 9), during(read, 4, 6)}},
		"a writer after a reader":      {0, 0, 0, []*hold{during(read, 2, 4), during(write, 5, 6)}},
		"a writer beside a reader":     {0, 0, 1, []*hold{during(read, 2, 9), during(write, 5, 6)}},
		"a reader beside a writer":     {1, 0, 1, []*hold{during(write, 2, 9), during(read, 5, 6)}},
		"a permit beside a writer":     {1, 0, 1, []*hold{during(write, 2, 9), during(take(1, 3), 5, 6)}},
		"paused before Lock returned":  {0, 0, 0, []*hold{during(write, 2, 9), during(read, 5, 0)}},
		"readers use no permits":       {1, 0, 0, []*hold{during(take(3, 3), 2, 9), during(read, 5, 6)}},
		"up to the highest limit":      {1, 0, 0, []*hold{during(take(3, 3), 2, 9), during(take(2, 5), 5, 6)}},
		"past the limit":               {2, 0, 1, []*hold{during(take(2, 3), 2, 9), during(take(1, 3), 3, 9), during(take(1, 3), 5, 6)}},
		"permits are used again":       {2, 0, 0, []*hold{during(take(2, 3), 2, 9), during(take(1, 3), 3, 4), during(take(1, 3), 5, 6)}},
		"a forgotten reader":           {0, 1, 0, []*hold{during(read, 2, 150), during(write, 120, 300)}},
		"readers that a loss let meet": {0, 0, 0, []*hold{during(read, 2, 150), during(read, 120, 300)}},
		"a clash before the loss":      {0, 0, 1, []*hold{during(read, 2, 150), during(write, 90, 130)}},
		"both outlast the loss":        {0, 0, 1, []*hold{during(read, 2, 210), during(write, 120, 220)}},
	} {
		t.Run(name, func(t *testing.T) {
			got := takeCensus(c.holds, losses)
			assert.Equal(t, c.joined, got.joined)
			assert.Len(t, got.excused, c.excused)
			assert.Len(t, got.violations, c.violations)
		})
	}
}
