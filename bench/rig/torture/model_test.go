package main

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func held(token int64, asked, granted, validAt instant) *hold {
	return &hold{id: strconv.Itoa(int(asked)), token: token, asked: asked, granted: granted, validAt: validAt}
}

func TestModel(t *testing.T) {
	for name, c := range map[string]struct {
		legal bool
		holds []*hold
	}{
		"nothing":                              {true, nil},
		"one after another":                    {true, []*hold{held(1, 1, 2, 5), held(7, 6, 7, 9)}},
		"a wait that overlaps a hold":          {true, []*hold{held(1, 2, 3, 5), held(2, 1, 6, 9)}},
		"no tokens":                            {true, []*hold{held(0, 1, 2, 5), held(0, 3, 6, 9)}},
		"paused before Lock returned":          {true, []*hold{held(1, 1, 20, 0), held(2, 3, 6, 9)}},
		"two valid at once":                    {false, []*hold{held(1, 1, 2, 7), held(2, 3, 6, 9)}},
		"one inside another":                   {false, []*hold{held(1, 1, 2, 20), held(2, 3, 6, 9)}},
		"two valid at once, no tokens":         {false, []*hold{held(0, 1, 2, 7), held(0, 3, 6, 9)}},
		"granted within a hold, never checked": {false, []*hold{held(0, 1, 2, 20), held(0, 3, 6, 0)}},
		"a token falls":                        {false, []*hold{held(2, 1, 2, 5), held(1, 1, 7, 9)}},
		"a token repeats":                      {false, []*hold{held(1, 1, 2, 5), held(1, 6, 7, 9)}},
		"a token falls, never checked":         {false, []*hold{held(2, 1, 2, 5), held(1, 6, 7, 0)}},
	} {
		t.Run(name, func(t *testing.T) {
			found := violations(c.holds)
			assert.Equal(t, c.legal, len(found) == 0, found)
		})
	}
}

func series(n int) []*hold {
	holds := make([]*hold, n)
	for i := range holds {
		at := instant(10 * (i + 1))
		holds[i] = held(int64(i+1), at-9, at, at+5)
	}
	return holds
}

func TestLongHistoryIsCutSmall(t *testing.T) {
	holds := series(20_000)
	for _, segment := range segments(holds) {
		require.LessOrEqual(t, len(segment), segmentSize+1)
	}
	assert.Empty(t, violations(holds))
}

func TestNoOverlapHidesAtACut(t *testing.T) {
	for i := segmentSize - 2; i <= segmentSize+2; i++ {
		holds := series(2 * segmentSize)
		holds[i].validAt = holds[i+1].granted + 1
		found := violations(holds)
		require.Len(t, found, 1, i)
		assert.Contains(t, found[0], holds[i].String()+" against "+holds[i+1].String())

		// A hold that may lie anywhere comes between the two.
		holds[i].validAt = holds[i+2].granted + 1
		holds[i+1] = held(holds[i+1].token, 1, 1e6, 0)
		assert.Len(t, violations(holds), 1, i)
	}
}

func TestExcuse(t *testing.T) {
	losses := []loss{{from: 100, until: 200, hidden: true}}
	for name, c := range map[string]struct {
		excused int
		legal   bool
		holds   []*hold
	}{
		"no clash":                   {0, true, []*hold{held(1, 1, 2, 110), held(2, 3, 120, 130)}},
		"a forgotten holder":         {1, true, []*hold{held(1, 1, 2, 150), held(2, 3, 120, 130), held(3, 4, 140, 300)}},
		"a forgotten lock passed on": {1, true, []*hold{held(1, 1, 2, 105), held(2, 3, 130, 135), held(9, 4, 110, 120)}},
		"granted by a stale primary": {1, true, []*hold{held(1, 1, 110, 300), held(2, 3, 120, 130)}},
		"a clash before the fault":   {0, false, []*hold{held(1, 1, 2, 150), held(2, 3, 90, 130)}},
		"a clash after the loss":     {0, false, []*hold{held(1, 1, 150, 230), held(2, 3, 210, 220)}},
		"both outlast the loss":      {0, false, []*hold{held(1, 1, 2, 210), held(2, 3, 120, 220)}},
		"tokens start again":         {0, false, []*hold{held(9, 1, 2, 110), held(1, 3, 120, 130)}},
		"a token repeats":            {0, false, []*hold{held(1, 1, 110, 150), held(1, 3, 120, 130)}},
	} {
		t.Run(name, func(t *testing.T) {
			kept, excused := excuse(c.holds, losses)
			assert.Len(t, excused, c.excused)
			assert.Equal(t, c.legal, len(violations(kept)) == 0)
		})
	}
}
