package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABreakExcusesOnlyAHolderThatCouldNotBeTold(t *testing.T) {
	at := func(ms time.Duration) instant { return instant(ms * time.Millisecond) }
	broken := loss{from: at(1000), broken: at(1010), until: at(2060)}
	for name, c := range map[string]struct {
		deaf    []deafness
		excused bool
		// Without a token, a deaf client's hold may have begun on the key that its process had before the break.
		sharedExcused bool
	}{
		"nobody is deaf":          {nil, false, false},
		"the holder is":           {[]deafness{{1, at(900), at(1100)}}, true, true},
		"it is, within the grace": {[]deafness{{1, at(1400), at(3000)}}, true, true},
		"it was, before":          {[]deafness{{1, at(100), at(900)}}, false, false},
		"it is, after the grace":  {[]deafness{{1, at(1600), at(3000)}}, false, false},
		"the next holder is":      {[]deafness{{2, at(900), at(1100)}}, false, true},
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
