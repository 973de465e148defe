package manager

import (
	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/hook"
)

func init() {
	singleOf := func(h hook.Hold) *single { return h.(*Hold).of.(*single) }
	hook.Undo = func(h hook.Hold) error { return singleOf(h).depart((*actors.Claim).Undo).wait(nil) }
	hook.SlowToStop = Option(func(o options) options { o.SlowToStop = true; return o })
	hook.Removed = func(m hook.Manager, name, field string) { m.(*Manager).removed(name, field) }
}
