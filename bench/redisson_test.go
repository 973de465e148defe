//go:build redisson

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/bench/internal/report"
)

func TestRedissonRunsAsAPeer(t *testing.T) {
	r, _ := bench(t, "-libs", "redisson,redisson-fair", "-goroutines", "4", "-hold", "50us")
	require.Len(t, r.Sections[0].Rows, 2)
	for _, row := range r.Sections[0].Rows {
		assertSound(t, row)
	}
}

func TestRedissonSharesItsReadLocksAndPermits(t *testing.T) {
	r, _ := bench(t, "-preset", "read-mostly,limit", "-libs", "redisson-rw,redisson-permits", "-processes", "1", "-hold", "20ms")
	readers, permits := r.Sections[0].Rows[0], r.Sections[1].Rows[1]
	for _, row := range []*report.Row{readers, permits} {
		assertSound(t, row)
		assert.Greater(t, row.Trials[0].Inside, 1.0, row.Library)
	}
	assert.Positive(t, readers.Trials[0].WriterWaitP99)
}

func TestRedissonRunsInTheFanOutStudy(t *testing.T) {
	r, _ := bench(t, "-preset", "fanout", "-libs", "redisson", "-names", "6")
	row := r.Sections[0].Rows[0]
	assertSound(t, row)
	m := row.Trials[0]
	assert.Equal(t, 2+5, *m.Subscriptions, "each process waits for the busy name, and one for each of the others")
	assert.Greater(t, *m.Messages, 1.0, "both processes hear of a release, but for one that is between two waits")
	assert.Less(t, *m.Stayed, 1.0)
	assert.Positive(t, m.HandoverP50)
}
