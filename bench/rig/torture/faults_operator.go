package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"

	"github.com/actorlock/actorlock/manager"
)

// forceUnlock breaks locks from a manager of its own. That manager uses no proxy, so its requests
// cannot land long after the fault is recorded as over.
func (d *deployment) forceUnlock(*rand.Rand) (err error) {
	direct := d.access
	direct.Routes = map[string]string{}
	for _, s := range d.all() {
		direct.Routes[s.Addr()] = s.Addr()
	}
	operator, err := direct.open(0, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	ctx := context.Background()
	defer func() { err = errors.Join(err, operator.Close(ctx)) }()

	struck := false
	for _, name := range names {
		removed, err := operator.ForceUnlock(ctx, name)
		if err != nil && !errors.Is(err, manager.ErrUnavailable) {
			return err
		}
		// On Redlock even a call that reports false may have removed the key from some servers.
		struck = struck || removed || err != nil || d.isRedlock()
	}
	if !struck {
		return errMissed
	}
	return nil
}
