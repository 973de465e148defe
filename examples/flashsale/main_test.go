package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/internal/rig/leakcheck"
	"github.com/actorlock/actorlock/internal/rig/redistest"
	"github.com/actorlock/actorlock/manager"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestSellsOutOnMiniredis(t *testing.T) { require.NoError(t, run(t.Context(), "")) }

func TestSellsOutOnRedis(t *testing.T) {
	require.NoError(t, run(t.Context(), redistest.NewServer(t).URL()))
}

func TestReportsABrokenURL(t *testing.T) {
	require.ErrorIs(t, run(t.Context(), "unix://"), manager.ErrInvalid)
}
