package overlap

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhoMayBeInsideTogether(t *testing.T) {
	for name, c := range map[string]struct {
		inside   []Pass
		newcomer Pass
		allowed  bool
	}{
		"a writer alone":           {nil, Writer, true},
		"a writer beside a writer": {[]Pass{Writer}, Writer, false},
		"a writer beside a reader": {[]Pass{Reader}, Writer, false},
		"a reader beside a writer": {[]Pass{Writer}, Reader, false},
		"a reader beside readers":  {[]Pass{Reader, Reader}, Reader, true},
		"the last permit":          {[]Pass{Permit(2)}, Permit(2), true},
		"a permit too many":        {[]Pass{Permit(2), Permit(2)}, Permit(2), false},
		"weights that fit":         {[]Pass{Share(2, 5)}, Share(3, 5), true},
		"a weight too great":       {[]Pass{Share(2, 5)}, Share(4, 5), false},
	} {
		var room Room
		for _, pass := range c.inside {
			room.Enter(pass)
		}
		allowed, _ := room.Enter(c.newcomer)
		assert.Equal(t, c.allowed, allowed, name)

		for _, pass := range append(c.inside, c.newcomer) {
			room.Leave(pass, 1)
		}
		assert.Zero(t, room.inside.Load(), name)
	}
}
