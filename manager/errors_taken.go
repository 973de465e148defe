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

// An takenError is an ErrNotAcquired that says who was in the way. It is put into
// words only if it is read, since most failed tries never are.
type takenError struct {
	actors.Taken
	at     time.Time // when the wait ended
	inside bool      // the call re-entered a hold, and met another that had
	ended  bool      // the call is a Locker's, and met a hold that has ended but is not unlocked
}

// describeRefusal makes an obstacle of a claim's answer, if that is a refusal.
func (m *Manager) describeRefusal(name string, answer error) error {
	taken, ok := errors.AsType[*actors.Taken](answer)
	if !ok {
		return answer
	}
	o := &takenError{Taken: *taken, at: time.Now()}
	if !o.Local {
		o.Since = store.Granted(o.Owner)
		// Whether a semaphore has room is for Redis to say, even if its holders are here.
		if process, _, _ := store.ParseOwner(o.Owner); process == m.process {
			if h, ok := m.actors.Holder(m.cfg.Prefix + name); ok {
				o.Local, o.Note, o.Since, o.Site = true, h.Note, h.Since, h.Site
			}
		}
	}
	return o
}

// takenInside is the refusal of a call that would re-enter h.
func (h *nameHold) takenInside() error {
	return &takenError{Taken: actors.Taken{Local: true, Note: h.claim.Note, Site: h.claim.Site}, inside: true}
}

// notUnlocked is the refusal of a Locker's call, while h has ended and awaits its Unlock.
func (h *nameHold) notUnlocked() error {
	return &takenError{Taken: actors.Taken{Local: true, Note: h.claim.Note, Site: h.claim.Site}, ended: true}
}

func (o *takenError) Unwrap() error { return ErrNotAcquired }

// Error quotes what came from Redis, which may be any bytes.
func (o *takenError) Error() string {
	var text strings.Builder
	text.WriteString(ErrNotAcquired.Error())
	switch {
	case o.inside:
		fmt.Fprintf(&text, " by another call inside the hold from %s", callsite.Text(o.Site))
	case o.ended:
		fmt.Fprintf(&text, " by a caller of this Locker at %s, whose hold has ended but who has not unlocked", callsite.Text(o.Site))
	case o.Local:
		fmt.Fprintf(&text, " by a caller in this process at %s, as %q", callsite.Text(o.Site), o.Owner)
	case o.Owner != "":
		fmt.Fprintf(&text, " by %.200q", o.Owner)
	default:
		text.WriteString(": it is reserved for an earlier waiter")
	}
	if !o.Since.IsZero() {
		fmt.Fprintf(&text, ", held for %v", max(o.at.Sub(o.Since), 0).Round(time.Millisecond)) // its clock may be ahead
	}
	if o.Note != "" {
		fmt.Fprintf(&text, ", with the note %.256q", o.Note)
	}
	return text.String()
}
