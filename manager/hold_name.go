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

// A nameHold is a hold of one name. It is of one of two kinds:
//
//   - It made a claim of its own, and its parent is nil.
//   - It re-entered another hold, its parent, and shares that hold's claim.
//
// Three fields lead to other holds. parent is of the same name, outer is of any name, and group
// is the LockAll that this hold is a part of.
//
// Every handoff allocates a nameHold, so it is kept small. What few holds need lies behind
// pointers, and the small fields stand together. Unless its comment says otherwise, a field is set
// before the caller gets the hold, and never changes.
type nameHold struct {
	// public is what the caller gets, and points back to this nameHold. It lies here so that it
	// costs no allocation of its own.
	public Hold
	// manager is the one that the hold was taken from.
	manager *Manager
	// name is the lock's name, without Config.Prefix.
	name string
	// mode is what this call asked for. It may be less than the claim has, if the call re-entered.
	mode mode
	// warned says that the log has been told that the hold seems stuck. Only the stuckMonitor
	// reads and sets it.
	warned bool
	// detached says that WithDetached was given. It is set only if the hold has a claim of its own.
	detached bool
	// graced says that Do took the hold, and gives its function a grace: see do_grace.go.
	graced bool
	// ended is zero until Unlock or Transfer is called, even if the claim is lost before that.
	// So ask state whether the hold is valid. mu guards it.
	ended errs.Ending
	// claim is the hold's own, or else that of the outermost hold that it re-entered. It is nil only
	// in the blank nameHold that stands for a call at a gate, for the stuckMonitor.
	claim *actors.Claim
	// caller is the parent of the hold's context. As a rule it is the context that was given to
	// Lock: see options.holdParent.
	caller context.Context
	// outer is the innermost hold that caller carries, of any name, or nil.
	outer carrier
	// parent is the hold that this one re-entered, or nil.
	parent *nameHold
	// group is the hold from LockAll that this one is a member of, or nil. It is set under mu,
	// since the stuckMonitor may already be looking at the hold.
	group *groupHold
	// granted is when the claim was granted, on the telemetry's clock. It is set only if the hold
	// has a claim of its own, and the time held is recorded.
	granted telemetry.Stamp

	// graceEnd is when the grace ends, counted from Manager.openedAt. It is set only if the hold is
	// graced and has re-entered. The grace of any other hold counts from its claim's grant.
	graceEnd time.Duration

	// callerDone is caller.Done(), if the hold has a claim of its own. It is kept so that the
	// stuckMonitor runs none of the user's code.
	callerDone <-chan struct{}

	// ctx is the part of the hold's context that can be cancelled. It is nil until the context is
	// first used. It is set once, under mu, and may be read without mu.
	ctx atomic.Pointer[cancellable]

	// mu guards ended, gate and signals, and everything in the gate.
	mu sync.Mutex
	// gate admits the calls that re-enter this hold. It is nil until the first of them comes.
	gate *gate
	// signals is nil until ensureSignals is first called.
	signals *holdSignals
}

// A nameHoldWithClaim is a nameHold together with the claim that it made, so that the two cost
// one allocation.
type nameHoldWithClaim struct {
	nameHold
	// own is what nameHold.claim points to.
	own actors.Claim
}

// hold returns the Hold that the caller gets for h. It returns nil if h is nil.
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
	// The claim alone cannot say that h has ended. It may live on, for another hold that shares it.
	if h.state() != nil {
		return time.Time{}
	}
	return h.claim.ValidUntil()
}

// state returns nil while h is valid, and then ErrLost or ErrReleased.
func (h *nameHold) state() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stateLocked()
}

// stateLocked is state for a caller that has locked h.mu.
func (h *nameHold) stateLocked() error {
	// The hold's own ending comes first. One that was released stays so if the claim is lost later.
	ending := cmp.Or(h.ended, h.claim.Ending())
	return ending.Err()
}
