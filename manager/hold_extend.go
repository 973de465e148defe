package manager

import (
	"cmp"
	"context"
	"time"
)

func (h *nameHold) extend(ctx context.Context, d time.Duration) error { return extendAll(ctx, d, h) }

// extendAll makes each of the holds last at least d from now. There must be at least one.
//
// It asks for every extension before it waits for any, so that all of them together cost one
// round trip, or one timeout.
func extendAll(ctx context.Context, d time.Duration, holds ...*nameHold) error {
	err := cmp.Or(checkContext(ctx), within("the lease", d, minTime, maxLease))
	if err != nil {
		return failure("extend", holds[0].name, err)
	}
	answers := make([]<-chan error, len(holds))
	for i, h := range holds {
		worthAsking := h.state() == nil && ctx.Err() == nil
		if worthAsking {
			answers[i] = h.claim.Extend(d)
		}
	}
	var worst error
	for i, h := range holds {
		outcome := h.awaitExtension(ctx, answers[i])
		worst = worse(worst, failure("extend", h.name, outcome))
	}
	return worst
}

// awaitExtension waits for the outcome of an extension, or for ctx to end. answer is nil if no
// extension was asked for, because the hold or ctx had already ended.
func (h *nameHold) awaitExtension(ctx context.Context, answer <-chan error) error {
	if answer == nil {
		if err := h.state(); err != nil {
			return err
		}
		return h.manager.contextError(ctx)
	}
	var failed error // stays nil if ctx ends first
	select {
	case failed = <-answer:
		if failed == nil {
			return nil
		}
	case <-ctx.Done():
	}
	// If the hold has ended meanwhile, that matters more to the caller than why the extension failed.
	reason := cmp.Or(h.state(), failed, ctx.Err())
	return h.manager.withContextError(ctx, reason)
}
