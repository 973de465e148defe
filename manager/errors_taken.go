package manager

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/actorlock/actorlock/actors"
	"github.com/actorlock/actorlock/internal/callsite"
	"github.com/actorlock/actorlock/internal/store"
)

// A takenError is an ErrNotAcquired that says who was in the way. Its message is built only when
// somebody asks for it, since the errors of most failed tries are never read.
type takenError struct {
	actors.Taken
	// at is when the wait ended. The time held is counted up to it. It is zero if inside or ended is set.
	at time.Time
	// inside says that the call would re-enter a hold, and that another such call was in the way.
	inside bool
	// ended says that the call is a Locker's, and met a hold that has ended but is not unlocked.
	ended bool
}

// describeTaken returns a takenError if a claim's answer says that the lock is taken, whether
// Redis refused the claim or a hold in this process was in its way. It returns any other answer as it is.
func (m *Manager) describeTaken(name string, answer error) error {
	taken, ok := errors.AsType[*actors.Taken](answer)
	if !ok {
		return answer
	}
	e := &takenError{Taken: *taken, at: time.Now()}
	if e.Local {
		return e
	}
	e.Since = store.Granted(e.Owner)

	// The owner that Redis named may be this very process, since only Redis can say whether a
	// semaphore has room. The actors then know more of the holder than Redis does.
	process, _, _ := store.ParseOwner(e.Owner)
	if process != m.process {
		return e
	}
	if holder, ok := m.actors.Holder(m.cfg.Prefix + name); ok {
		e.Local = true
		e.Note = holder.Note
		e.Since = holder.Since
		e.Site = holder.Site
	}
	return e
}

// takenInside returns the error of a call that would re-enter h, but did not get through its gate.
func (h *nameHold) takenInside() error {
	return &takenError{Taken: h.asHolder(), inside: true}
}

// notUnlocked returns the error of a Locker's call that h keeps out, because h has ended and has
// not been unlocked yet.
func (h *nameHold) notUnlocked() error {
	return &takenError{Taken: h.asHolder(), ended: true}
}

// asHolder describes h to a call that it keeps out.
func (h *nameHold) asHolder() actors.Taken {
	return actors.Taken{Local: true, Note: h.claim.Note, Site: h.claim.Site}
}

func (e *takenError) Unwrap() error { return ErrNotAcquired }

// Error puts the owner and the note in quotes, and cuts them short. They may come from Redis,
// and so may be any bytes.
func (e *takenError) Error() string {
	var text strings.Builder
	text.WriteString(ErrNotAcquired.Error())
	switch {
	case e.inside:
		fmt.Fprintf(&text, " by another call inside the hold from %s", callsite.Text(e.Site))
	case e.ended:
		fmt.Fprintf(&text, " by a caller of this Locker at %s, whose hold has ended but who has not unlocked", callsite.Text(e.Site))
	case e.Local:
		fmt.Fprintf(&text, " by a caller in this process at %s, as %q", callsite.Text(e.Site), e.Owner)
	case e.Owner != "":
		fmt.Fprintf(&text, " by %.200q", e.Owner)
	default:
		text.WriteString(": it is reserved for an earlier waiter")
	}
	if !e.Since.IsZero() {
		heldFor := max(e.at.Sub(e.Since), 0) // Since is by the holder's clock, which may be ahead of ours
		fmt.Fprintf(&text, ", held for %v", heldFor.Round(time.Millisecond))
	}
	if e.Note != "" {
		fmt.Fprintf(&text, ", with the note %.256q", e.Note)
	}
	return text.String()
}
