package manager

import (
	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/hook"
)

// init gives the actorlock command and managertest their ways into this package. Package hook
// says what each one does.
func init() {
	hook.Undo = func(hold hook.Hold) error {
		h := hold.(*Hold).of.(*nameHold)
		pending := h.beginUnlock((*actors.Claim).Undo)
		return pending.wait(nil)
	}
	hook.SlowToStop = Option(func(o options) options {
		o.SlowToStop = true
		return o
	})
	hook.Removed = func(m hook.Manager, name, field string) {
		m.(*Manager).removed(name, field)
	}
}
