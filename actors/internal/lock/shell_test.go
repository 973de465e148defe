package lock

import (
	"cmp"
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

var epoch = time.Unix(1e9, 0)

// A caller is a claim as its goroutine knows it, which is only by effects.
type caller struct {
	*Claim
	answers  chan error // with room for the answers too many that the checks look for
	deadline Instant
	ended    error
	closed   bool
	wanted   int // how often it has been told so
}

func newCaller(req Request) *caller {
	c := &caller{Claim: &Claim{Request: req}, answers: make(chan error, 4)}
	c.Shell = c
	return c
}

func callerOf(c *Claim) *caller { return c.Shell.(*caller) }

// err is Hold.Err.
func (c *caller) err(now Instant) error {
	if now >= c.deadline {
		c.ended = cmp.Or(c.ended, errs.ErrLost)
	}
	return c.ended
}

func (c *caller) lost() bool { return errors.Is(c.ended, errs.ErrLost) }

// surrender is what Unlock does before it tells the actor.
func (c *caller) surrender(now Instant) { c.ended = cmp.Or(c.err(now), errs.ErrReleased) }

// extension returns c's wish, and where its outcome will come.
func (c *caller) extension(now Instant, d time.Duration) (Extended, chan error) {
	x, result := NewExtension(c.Claim, now, d), make(chan error, 2)
	x.Shell = result
	return Extended{x}, result
}

// A world is what a story and a simulated process each put around a lock.
type world interface {
	submit(*Call) store.Pending
	report(Incident)
}

// A shell steps a lock and carries out its effects, as package actors does.
type shell struct {
	lock    *Lock
	pending store.Pending
	effects []Effect // of the latest step
}

func (h *shell) step(w world, now Instant, e Event) (alarm Instant) {
	h.effects = h.effects[:0]
	alarm = h.lock.Step(now, e, &h.effects)
	for i := 0; i < len(h.effects); i++ { //nolint:intrange // a recall adds more
		switch e := h.effects[i].(type) {
		case Submit:
			h.pending = w.submit(e.Call)
		case Recall:
			if h.pending.Recall() {
				alarm = h.lock.Step(now, Recalled{e.Call}, &h.effects)
			}
		case Grant:
			callerOf(e.Claim).deadline = e.Claim.Deadline
			callerOf(e.Claim).answers <- nil
		case Prolong: // even past the old deadline, so that the checks can see a hold come back
			callerOf(e.Claim).deadline = e.Claim.Deadline
		case Cancel:
			if c := callerOf(e.Claim); errors.Is(e.Err, errs.ErrClosed) {
				c.closed = true
			} else {
				c.ended = cmp.Or(c.ended, e.Err)
			}
		case Want:
			callerOf(e.Claim).wanted++
		case Release:
			callerOf(e.Claim).answers <- nil
		case Refuse:
			callerOf(e.Claim).answers <- cmp.Or(e.Err, errors.New("a refusal with no reason"))
		case Extend:
			e.Extension.Shell.(chan error) <- cmp.Or(e.Err, callerOf(e.Extension.Claim).err(now))
		case Incident:
			w.report(e)
		}
	}
	return alarm
}

// reuse wipes an answered call that the lock does not keep, as for its next use. It returns a copy.
func (h *shell) reuse(c *Call) *Call {
	was := *c
	if !h.lock.Keeps(c) {
		*c = Call{}
	}
	return &was
}

func blank() *Call { return new(Call) }

func (h *shell) listening() [2]bool {
	return [2]bool{store.Own: h.lock.Listens(store.Own), store.Redisson: h.lock.Listens(store.Redisson)}
}

// answered returns the event of c's reply.
func answered(c *Call, reply store.Reply, err error) Replied {
	c.Reply, c.Err = reply, err
	return Replied{c}
}
