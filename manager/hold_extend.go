package manager

import (
	"cmp"
	"context"
	"time"
)

func (h *nameHold) extend(ctx context.Context, d time.Duration) error { return extendAll(ctx, d, h) }

// extendAll asks for every extension before it waits for any, so that all of
// them cost one round trip, or one timeout.
func extendAll(ctx context.Context, d time.Duration, holds ...*nameHold) (err error) {
	if err := cmp.Or(checkContext(ctx), within("the lease", d, minTime, maxLease)); err != nil {
		return failure("extend", holds[0].name, err)
	}
	answers := make([]<-chan error, len(holds))
	for i, h := range holds {
		if h.state() == nil && ctx.Err() == nil {
			answers[i] = h.claim.Extend(d)
		}
	}
	for i, h := range holds {
		err = worse(err, failure("extend", h.name, h.awaitExtension(ctx, answers[i])))
	}
	return err
}

// awaitExtension takes a nil answer for an extension that was not worth asking for.
func (h *nameHold) awaitExtension(ctx context.Context, answer <-chan error) (err error) {
	if answer == nil {
		if err := h.state(); err != nil {
			return err
		}
		return h.manager.contextError(ctx)
	}
	select {
	case err = <-answer:
		if err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return h.manager.withContextError(ctx, cmp.Or(h.state(), err, ctx.Err()))
}
