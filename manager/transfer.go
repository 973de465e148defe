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
	if err := cmp.Or(m.checkCall(ctx), checkName(name)); err != nil {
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
	o.Resumes, o.Site = &standIn, callsite.Record(1)
	h, err := m.acquire(ctx, innermost(ctx), name, &o)
	return h.hold(), err
}

// noteOf reads a bar's note, for a Resume that fails to put back. The grant's own
// reply would not do: that it never came is one of the ways to fail.
func (m *Manager) noteOf(ctx context.Context, name string, standIn store.StandIn, o *options) string {
	if !strings.HasSuffix(standIn.Owner, notedSuffix) {
		return ""
	}
	// If Redis is away, the lock matters more than its note.
	s, _ := m.readStatus(ctx, m.cfg.Prefix+name, m.callLimit(o)/2)
	if s.Owner != standIn.Owner {
		return ""
	}
	return s.Note
}

func (g *groupHold) transfer(context.Context, time.Duration) (string, error) {
	return "", failure("transfer", g.members[0].name, errTransferOfGroup)
}

var errTransferOfGroup = errs.Invalidf("a hold from LockAll cannot be transferred")

func (h *nameHold) transfer(ctx context.Context, d time.Duration) (_ string, err error) {
	defer wrap(&err, "transfer", h.name)
	if err := cmp.Or(checkContext(ctx), within("the time to resume", d, minTime, maxLease)); err != nil {
		return "", err
	}
	if err := h.endForTransfer(ctx.Err()); err != nil {
		return "", h.manager.withContextError(ctx, err)
	}
	sent := false
	defer func() {
		if !sent { // the user's context or meter panicked
			h.claim.Release()
		}
	}()
	h.endContext()
	h.recordHoldTime()
	if errors.Is(context.Cause(ctx), ErrReleased) {
		// It came from the hold's own context, which this very call has ended.
		deadline, limited := ctx.Deadline()
		caller := h.derive()
		defer caller.discard()
		ctx = withoutDeadline{caller}
		if limited {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
	}
	done, standIn := ctx.Done(), newTransferStandIn(h.manager.process, d, h.claim.Note)

	sent = true
	select {
	case err = <-h.claim.Transfer(standIn):
	case <-done:
		err = h.claim.Withdraw()
	}
	if err != nil {
		return "", h.manager.unlessEnded(ctx, err)
	}
	return writeTicket(h.manager.cfg.Prefix+h.name, standIn), nil
}

// endForTransfer ends h as released, or says why it cannot be transferred.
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

// withoutDeadline hides the deadline of a caller's context, which may lie within a grace.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }
