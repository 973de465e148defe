package main

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARestartExcusesOnlyForAReason(t *testing.T) {
	at := func(ms time.Duration) instant { return instant(ms * time.Millisecond) }
	const holder, rival = 1, 2
	touched := func(client int, from, mended time.Duration) deafness {
		return deafness{client: client, from: at(from), mended: at(mended)}
	}
	// The restart comes at 5 s, and the rival enters at 5.2 s.
	for name, c := range map[string]struct {
		deaf       deafness
		rivalSince time.Duration
		hidden     bool
		want       []reason
	}{
		"the holder could be told":    {},
		"a fault leaves it in reach":  {deaf: deafness{client: holder, from: at(5000), mended: at(5100), reach: inReach}},
		"the holder is cut off":       {deaf: touched(holder, 4900, 5500), want: []reason{holderCutOff}},
		"it was, long before":         {deaf: touched(holder, 3000, 3600)},
		"it is, once the rival is in": {deaf: touched(holder, 5300, 6000)},
		"the rival is cut off":        {deaf: touched(rival, 4900, 5150)},
		"the rival has just started":  {rivalSince: 5200, want: []reason{rivalIsNew}},
		"a proxy hides the restart":   {hidden: true, want: []reason{hiddenByProxy}},
	} {
		t.Run(name, func(t *testing.T) {
			losses, _ := spare([]loss{{from: at(5000), until: at(6100), hidden: c.hidden}}, []deafness{c.deaf})
			first := held(1, at(4900), at(4950), at(5800))
			first.claim, first.client = claim{Mode: exclusive}, holder
			second := held(2, at(5100), at(5200), at(6500))
			second.claim, second.client = claim{Mode: exclusive}, rival
			second.knownSince = at(c.rivalSince)

			kept, excused := excuse([]*hold{first, second}, losses)
			assert.Equal(t, c.want, excused)
			assert.Equal(t, c.want == nil, len(violations(kept)) > 0)

			first.Mode = reader
			census := takeCensus([]*hold{first, second}, losses)
			assert.Equal(t, c.want, census.excused)
			assert.Equal(t, c.want == nil, len(census.violations) > 0)
		})
	}
}

func TestAProcessKnowsAPrimaryFromItsFirstGrant(t *testing.T) {
	j := newJournal(io.Discard)
	j.add(op{Kind: opLock, Hold: "7/1", Return: 10}, nil)
	j.add(op{Kind: opLock, Hold: "7/2", Return: 20}, nil)
	j.add(op{Kind: opLock, Hold: "8/1", Return: 30}, nil)
	assert.Equal(t, instant(10), j.byID["7/2"].knownSince)
	assert.Equal(t, instant(30), j.byID["8/1"].knownSince)
}
