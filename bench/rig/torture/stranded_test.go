package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAGapBetweenHoldsIsAStranding(t *testing.T) {
	during := func(from, until time.Duration) *hold {
		return held(0, 1, instant(from*time.Second), instant(until*time.Second))
	}
	assert.Empty(t, strandings([]*hold{during(1, 2), during(6, 7)}), "a failover")
	assert.Len(t, strandings([]*hold{during(1, 2), during(22, 23)}), 1)
	assert.Empty(t, strandings([]*hold{during(1, 20), during(2, 3), during(22, 23)}), "a reader stays")
}
