package manager

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// Resume takes over a lock that [Hold.Transfer] has reserved, in this process or
// any other, ahead of all who wait for it.
//
//	h, err := m.Resume(ctx, "order:42", job.Ticket)
//	if errors.Is(err, manager.ErrLost) {
//		// Too late, or another worker was first.
//	}
//
// The new hold has the options given here, and none of the old one's, not even its
// note. With [WithFence], its token is higher than any before it. It never re-enters
// a hold that ctx carries. Like [Manager.Lock], it sits out an outage for as long as
// ctx and [WithWait] allow. If it fails, the reservation is put back.
//
// A ticket works once. One that was used, or has lapsed, is [ErrLost]. One that
// is garbled or belongs to another name or Config.Prefix is [ErrInvalid], and so
// are [WithShared] and [WithLimit]. White space around a ticket is ignored.
func (m *Manager) Resume(ctx context.Context, name, ticket string, opts ...Option) (_ *Hold, err error) {
	defer wrap(&err, "resume", name)
	if err := m.checkCallAndName(ctx, name); err != nil {
		return nil, err
	}
	o, err := m.applyOptions(forever, opts)
	if err != nil {
		return nil, err
	}
	if o.Shared {
		return nil, errs.Invalidf("WithShared or WithLimit in Resume, whose hold is exclusive")
	}
	standIn, err := readTicket(m.cfg.Prefix+name, ticket)
	if err != nil {
		return nil, err
	}
	standIn.Note = m.noteOf(ctx, name, standIn, &o)
	o.Resumes = &standIn
	o.Site = callsite.Record(1)
	h, err := m.acquire(ctx, innermost(ctx), name, &o)
	return h.hold(), err
}

// noteOf reads the note of a transfer's stand-in from Redis. It returns "" if there is none, or if
// it cannot be read.
//
// A Resume that fails must put the stand-in back, note and all, and the ticket does not have the
// note. Nor can the grant's reply supply it, since a reply that never comes is one way to fail.
func (m *Manager) noteOf(ctx context.Context, name string, standIn store.StandIn, o *options) string {
	if !strings.HasSuffix(standIn.Owner, notedSuffix) {
		return ""
	}
	// The lock matters more than its note. So the read gets only half of the time, and its
	// error is ignored.
	status, _ := m.readStatus(ctx, m.cfg.Prefix+name, m.callLimit(o)/2)
	if status.Owner != standIn.Owner {
		return ""
	}
	return status.Note
}

func (g *groupHold) transfer(context.Context, time.Duration) (string, error) {
	return "", failure("transfer", g.members[0].name, errTransferOfGroup)
}

var errTransferOfGroup = errs.Invalidf("a hold from LockAll cannot be transferred")

// transfer ends h, and has Redis put a stand-in in its place for d. A stand-in is an owner that
// nobody renews. The ticket names it.
func (h *nameHold) transfer(ctx context.Context, d time.Duration) (_ string, err error) {
	defer wrap(&err, "transfer", h.name)
	err = cmp.Or(checkContext(ctx), within("the time to resume", d, minTime, maxLease))
	if err != nil {
		return "", err
	}
	err = h.endForTransfer(ctx.Err())
	if err != nil {
		return "", h.manager.withContextError(ctx, err)
	}

	// The hold has ended, so no Unlock will release its claim. Until the transfer is sent, the
	// user's context or meter may still panic, and the claim must then be released here.
	sent := false
	defer func() {
		if !sent {
			h.claim.Release()
		}
	}()
	h.endContext()
	h.recordHoldTime()
	if errors.Is(context.Cause(ctx), ErrReleased) {
		// ctx came from the hold's own context, which this very call has just ended.
		var discard func()
		ctx, discard = h.contextAfterEnd(ctx)
		defer discard()
	}
	done := ctx.Done()
	standIn := newTransferStandIn(h.manager.process, d, h.claim.Note)

	sent = true
	select {
	case err = <-h.claim.Transfer(standIn):
	case <-done:
		err = h.claim.Withdraw() // nil if the transfer succeeded first
	}
	if err != nil {
		return "", h.manager.unlessEnded(ctx, err)
	}
	return writeTicket(h.manager.cfg.Prefix+h.name, standIn), nil
}

// contextAfterEnd returns a context to use in place of ended, which came from h's own context and
// has ended with h. The new one keeps the deadline of ended. It also ends with the context of h's
// caller, after what is left of h's grace. Call discard when its work is over.
func (h *nameHold) contextAfterEnd(ended context.Context) (ctx context.Context, discard func()) {
	deadline, limited := ended.Deadline()
	caller := h.derive()
	ctx = withoutDeadline{caller}
	if !limited {
		return ctx, caller.discard
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	return ctx, func() {
		cancel()
		caller.discard()
	}
}

// endForTransfer ends h as released. If h cannot be transferred, it says why and leaves h as it is.
// cancelled is the error of Transfer's context, read by the caller so that none of the user's code
// runs under h.mu.
func (h *nameHold) endForTransfer(cancelled error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.group != nil:
		return errTransferOfGroup
	case h.mode.shared:
		return errs.Invalidf("a shared or limited hold cannot be transferred")
	case h.parent != nil || !h.gate.empty():
		return errs.Invalidf("a re-entered hold cannot be transferred")
	case h.claim.MinHold > 0:
		return errs.Invalidf("a hold with WithMinHold cannot be transferred")
	}
	if err := cmp.Or(h.stateLocked(), cancelled); err != nil {
		return err
	}
	h.endLocked(errs.Released)
	return nil
}

// withoutDeadline hides the deadline of a caller's context, which a grace may have put off.
// context.WithDeadline sets no timer if its parent shows an earlier deadline than the one asked for.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }
