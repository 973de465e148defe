package main

import (
	"math/rand/v2"

	"github.com/actorlock/actorlock/manager"
)

// A mode is a kind of caller that must not starve.
type mode string

const (
	exclusive mode = "exclusive"
	reader    mode = "reader"
	light     mode = "light" // takes one permit
	heavy     mode = "heavy" // takes several
)

// A claim is what a caller asks of a name.
type claim struct {
	Mode   mode
	Limit  int `json:",omitempty"`
	Weight int `json:",omitempty"`
}

// drawClaim mixes two limits, as a rolling change of the limit does.
func drawClaim(rng *rand.Rand, m mode) claim {
	limit := pick(rng, []int{3, 5})
	switch m {
	case light:
		return claim{m, limit, 1}
	case heavy:
		return claim{m, limit, 2 + rng.IntN(limit-1)}
	default:
		return claim{Mode: m}
	}
}

func (c claim) shares() bool { return c.Mode != exclusive }

func (c claim) options(fenced bool) []manager.Option {
	switch {
	case c.Limit > 0:
		return []manager.Option{manager.WithLimit(c.Limit), manager.WithWeight(c.Weight)}
	case c.shares():
		return []manager.Option{manager.WithShared()}
	case fenced:
		return []manager.Option{manager.WithFence()}
	default:
		return nil
	}
}
