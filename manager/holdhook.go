package manager

import (
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/holdhook"
)

func init() {
	singleOf := func(h holdhook.Hold) *single { return h.(*Hold).of.(*single) }
	holdhook.ValidFor = func(h holdhook.Hold) time.Duration { return singleOf(h).claim.ValidFor() }
	holdhook.Undo = func(h holdhook.Hold) error { return singleOf(h).depart((*actors.Claim).Undo).wait(nil) }
	holdhook.SlowToStop = Option(func(o options) options { o.SlowToStop = true; return o })
}
