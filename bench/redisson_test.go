//go:build redisson

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRedissonRunsAsAPeer(t *testing.T) {
	r, _ := bench(t, "-libs", "redisson,redisson-fair", "-goroutines", "4", "-hold", "50us")
	require.Len(t, r.Sections[0].Rows, 2)
	for _, row := range r.Sections[0].Rows {
		assertSound(t, row)
	}
}
