package actors

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
)

// perform carries out an effect, and returns what the lock must hear of that, if anything.
func (a *lockActor) perform(effect lock.Effect) lock.Event {
	switch e := effect.(type) {
	case lock.Submit:
		e.Call.Key, e.Call.Shell = a.key, a
		a.slept = a.registry.clock.Slept()
		a.pending = a.registry.store.Submit(&e.Call.Request, e.Call.Class, (*receiver)(e.Call))
	case lock.Recall:
		if a.pending != nil && a.pending.Recall() {
			a.pending = nil
			return lock.Recalled{Call: e.Call}
		}
	case lock.Grant:
		callerOf(e.Claim).deadline = e.Claim.Deadline // with no mutex: the caller looks only once it is answered
		callerOf(e.Claim).answers <- nil
	case lock.Prolong:
		if !callerOf(e.Claim).prolong(a.registry.now(), e.Claim.Deadline) {
			return lock.Lapsed{Claim: e.Claim}
		}
	case lock.Cancel:
		if errors.Is(e.Err, errs.ErrClosed) {
			callerOf(e.Claim).close()
		} else {
			callerOf(e.Claim).end(errs.Lost)
		}
	case lock.Want:
		wanted, _ := callerOf(e.Claim).wantedChannel()
		close(wanted)
	case lock.Release:
		if c := callerOf(e.Claim); !c.releasing.Swap(false) {
			c.answers <- nil
		}
	case lock.Refuse:
		callerOf(e.Claim).answers <- a.explain(a.correctSince(e.Err))
	case lock.Extend:
		select {
		case e.Extension.Shell.(chan error) <- cmp.Or(e.Err, callerOf(e.Extension.Claim).Err()):
		default: // it was answered just before a panic
		}
	case lock.Incident:
		a.registry.report(a.key, e)
	}
	return nil
}

// correctSince makes a local holder's Since fit to be compared with time.Now. The lock
// counts it from Config.Epoch, which after a suspend puts it ahead of Go's clock.
func (a *lockActor) correctSince(err error) error {
	r := a.registry
	if r.clock.Slept() == 0 {
		return err
	}
	taken, ok := errors.AsType[*lock.Taken](err)
	if !ok || !taken.Local {
		return err
	}
	corrected := *taken // a copy, in case other callers get the same refusal
	corrected.Since = r.timeOf(lock.Instant(taken.Since.Sub(r.cfg.Epoch)))
	return &corrected
}

// explain adds to a silence why the call has not even been sent, if it has not.
func (a *lockActor) explain(err error) error {
	if a.pending != nil && (errors.Is(err, lock.ErrNoAnswer) || errors.Is(err, lock.ErrNoRelease)) {
		if holdup, ok := errors.AsType[*errs.Fault](a.pending.Holdup()); ok {
			return fmt.Errorf("%w: %w", err, holdup.Err)
		}
	}
	return err
}
