package manager

import (
	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/hook"
)

func init() {
	nameHoldOf := func(h hook.Hold) *nameHold { return h.(*Hold).of.(*nameHold) }
	hook.Undo = func(h hook.Hold) error { return nameHoldOf(h).beginUnlock((*actors.Claim).Undo).wait(nil) }
	hook.SlowToStop = Option(func(o options) options { o.SlowToStop = true; return o })
	hook.Removed = func(m hook.Manager, name, field string) { m.(*Manager).removed(name, field) }
}
