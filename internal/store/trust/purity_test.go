package trust_test

import (
	"testing"

	"github.com/actorlock/actorlock/internal/rig/purity"
)

func TestTheChoicesCannotDoIOOrWait(t *testing.T) {
	purity.Check(t, purity.Imports{
		"cmp":       {},
		"errors":    {},
		"math":      {},
		"net/netip": {},
		"slices":    {},
		"strings":   {},
		"time":      {Only: []string{"Time", "Duration", "Millisecond", "Second"}},

		purity.Module + "internal/errs": {},
	})
}
