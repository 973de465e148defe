package lock

import (
	"testing"

	"github.com/actorlock/actorlock/internal/rig/purity"
)

func TestTheDecisionsCannotDoIOOrWait(t *testing.T) {
	purity.Check(t, purity.Imports{
		"cmp":    {},
		"errors": {},
		"fmt":    {Only: []string{"Errorf"}},
		"math":   {},
		"slices": {},
		"time":   {Only: []string{"Time", "Duration", "Microsecond", "Millisecond", "Second"}},

		purity.Module + "internal/errs":  {},
		purity.Module + "internal/store": {Except: []string{"Store", "Sender", "Pending", "NewProcessID"}},
	})
}
