package actors

import (
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// An extension is a holder's wish to stay valid until some time.
type extension struct {
	claim                     *Claim
	askedAt, deadline, expiry instant
	sent                      bool       // a call has been made since, whose reply may answer it
	result                    chan error // with room for the one answer
}

func newExtension(c *Claim, now instant, d time.Duration) *extension {
	return &extension{claim: c, askedAt: now, deadline: now.add(d), expiry: now.add(ttlFor(d)), result: make(chan error, 1)}
}

func (x *extension) answer(err error) {
	select {
	case x.result <- err:
	default: // answered just before a panic
	}
}

// extend asks Redis even if the key should be long enough, since it may be gone.
func (t *tenure) extend(x *extension) {
	t.lease.doubt()
	t.extensions = append(t.extensions, x)
	t.endTurn() // the next waiter did not ask for so long a key
}

// serve carries out x if the key is long enough for it, and else has the key renewed.
func (t *tenure) serve(now instant, x *extension) (served bool, answer error) {
	if !x.sent || x.deadline > t.lease.deadline {
		t.lease.doubt()
		return false, nil
	}
	if !x.claim.stretch(now, &t.lease, x.deadline, x.expiry) {
		return true, errs.ErrLost
	}
	return true, nil
}

func (t *tenure) answerExtensions(verdict func(*extension) (ready bool, answer error)) {
	t.extensions = slices.DeleteFunc(t.extensions, func(x *extension) bool {
		ready, answer := verdict(x)
		if ready {
			x.answer(answer)
		}
		return ready
	})
}
