package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABreakExcusesOnlyAHolderThatCouldNotBeTold(t *testing.T) {
	at := func(ms time.Duration) instant { return instant(ms * time.Millisecond) }
	deaf := func(client int, from, until time.Duration) []deafness {
		return []deafness{{client: client, from: at(from), mended: at(until).add(-recovery)}}
	}
	broken := loss{from: at(1000), broken: at(1010), until: at(2060)}
	for name, c := range map[string]struct {
		deaf    []deafness
		excused bool
		// Without a token, a deaf client's hold may have begun on the key that its process had before the break.
		sharedExcused bool
	}{
		"nobody is deaf":          {nil, false, false},
		"the holder is":           {deaf(1, 900, 1100), true, true},
		"it is, within the grace": {deaf(1, 1400, 3000), true, true},
		"it was, before":          {deaf(1, 100, 900), false, false},
		"it is, after the grace":  {deaf(1, 1600, 3000), false, false},
		"the next holder is":      {deaf(2, 900, 1100), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			losses, _ := spare([]loss{broken}, c.deaf)
			first, second := held(1, at(1), at(2), at(1500)), held(2, at(3), at(1020), at(1030))
			first.claim, first.client = claim{Mode: exclusive}, 1
			second.claim, second.client = claim{Mode: exclusive}, 2
			kept, _ := excuse([]*hold{first, second}, losses)
			assert.Equal(t, c.excused, len(violations(kept)) == 0)

			first.Mode = reader
			assert.Equal(t, c.sharedExcused, len(takeCensus([]*hold{first, second}, losses).violations) == 0)
		})
	}
}
