package actors

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/errs"
)

// perform carries out an effect. It returns the event that the lock must hear as a result, or nil.
func (a *lockActor) perform(effect lock.Effect) lock.Event {
	switch e := effect.(type) {
	case lock.Submit:
		e.Call.Key = a.key
		e.Call.Shell = a
		a.sleptAtSubmit = a.registry.clock.Slept()
		a.pending = a.registry.store.Submit(&e.Call.Request, e.Call.Class, (*receiver)(e.Call))
	case lock.Recall:
		if a.recall() {
			return lock.Recalled{Call: e.Call}
		}
	case lock.Grant:
		caller := callerOf(e.Claim)
		caller.begin(e.Claim.Deadline)
		caller.answers <- nil
	case lock.Prolong:
		inTime := callerOf(e.Claim).prolong(a.registry, e.Claim.Deadline)
		if !inTime {
			return lock.Lapsed{Claim: e.Claim}
		}
	case lock.Cancel:
		if errors.Is(e.Err, errs.ErrClosed) {
			callerOf(e.Claim).announceClose()
		} else {
			callerOf(e.Claim).end(errs.Lost)
		}
	case lock.Want:
		wanted, _ := callerOf(e.Claim).wantedChannel()
		close(wanted)
	case lock.Release:
		caller := callerOf(e.Claim)
		stillInRelease := caller.releasing.Swap(false)
		if !stillInRelease { // otherwise Release sees that the flag is gone, and needs no answer
			caller.answers <- nil
		}
	case lock.Refuse:
		callerOf(e.Claim).answers <- a.addHoldup(a.correctSince(e.Err))
	case lock.Extend:
		answerExtension(e.Extension, e.Err)
	case lock.Incident:
		a.registry.recordIncident(a.key, e)
	}
	return nil
}

// recall drops the call in flight if none of it has been sent, and reports whether it did.
func (a *lockActor) recall() bool {
	if a.pending == nil {
		return false
	}
	dropped := a.pending.Recall()
	if dropped {
		a.pending = nil
	}
	return dropped
}

// answerExtension tells the caller of Extend the outcome. That is no success if the hold has ended.
func answerExtension(x *lock.Extension, err error) {
	result := x.Shell.(chan error)
	outcome := cmp.Or(err, callerOf(x.Claim).Err())
	select {
	case result <- outcome:
	default: // it was answered just before a panic
	}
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

// addHoldup improves an error that says that Redis has not answered. If the call has not
// even left this process, it adds why.
func (a *lockActor) addHoldup(err error) error {
	if a.pending == nil {
		return err
	}
	unanswered := errors.Is(err, lock.ErrNoAnswer) || errors.Is(err, lock.ErrNoRelease)
	if !unanswered {
		return err
	}
	if holdup, ok := errors.AsType[*errs.Fault](a.pending.Holdup()); ok {
		return fmt.Errorf("%w: %w", err, holdup.Err)
	}
	return err
}
