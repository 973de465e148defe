package manager

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/telemetry"
)

// A nameHold is a hold of one name. It either made a claim, or re-entered a hold
// and shares that one's claim.
//
// Every handoff allocates one, so what few holds need lies behind pointers.
type nameHold struct {
	public   Hold // here, so that it costs no allocation of its own
	manager  *Manager
	name     string
	mode     mode
	warned   bool        // that it seems stuck; only a sweep uses it
	detached bool        // it was taken with WithDetached; only of a hold with a claim of its own
	graced   bool        // it is an exclusive hold of Do's: see grace.go
	ended    errs.Ending // set by Unlock, under mu
	claim    *actors.Claim
	caller   context.Context // as given to Lock, unless it was detached
	outer    carrier         // the innermost hold that caller carries, of any name
	parent   *nameHold       // the hold that this one re-entered
	group    *groupHold      // that this one is a member of
	granted  telemetry.Stamp // on the telemetry's clock, if the time held is recorded

	graceEnd time.Duration // since the manager was born; only of a graced hold that re-entered

	callerDone <-chan struct{} // kept, so that the roster's sweep runs none of the user's code

	ctx atomic.Pointer[cancellable] // nil until the context is used; set under mu

	mu      sync.Mutex
	gate    *gate        // nil until a call re-enters
	signals *holdSignals // nil until it is needed
}

// A nameHoldWithClaim is a single with the claim that it made, in one allocation.
type nameHoldWithClaim struct {
	nameHold
	own actors.Claim
}

// hold returns what the caller gets of h, which may be nil.
func (h *nameHold) hold() *Hold {
	if h == nil {
		return nil
	}
	return &h.public
}

func (h *nameHold) lockName() string { return h.name }

func (h *nameHold) fence() int64 { return h.claim.Token() }

func (h *nameHold) err() error { return failure("hold", h.name, h.state()) }

func (h *nameHold) deadline() time.Time {
	if h.state() != nil { // the claim may live on, for another hold that shares it
		return time.Time{}
	}
	return h.claim.ValidUntil()
}

func (h *nameHold) state() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stateLocked()
}

func (h *nameHold) stateLocked() error { return cmp.Or(h.ended, h.claim.Ending()).Err() }
