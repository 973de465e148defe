package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnOutageCountsFromTheLastGrantOfItsName(t *testing.T) {
	start := now()
	o := newOutages(start)
	require.False(t, o.long(catalog, start.add(25*time.Second)))

	o.grant(catalog, start.add(10*time.Second))
	require.False(t, o.long(catalog, start.add(35*time.Second)))
	require.True(t, o.long(vendor, start.add(35*time.Second)))
	require.True(t, o.long(catalog, start.add(40*time.Second)))
}
