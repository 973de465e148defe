package lock

import (
	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// What Redis may still have of us.
//
// The debt rises with every call that may have written something, whether or not it
// was answered. It falls only when an Acquire or a Release is answered, since each of
// those clears all that the process has and does not keep. It is forgiven when a release
// fails and Redis must have dropped it all by now, or Close has waited enough.
//
// Whatever of it the holders do not use, and the waiters do not need, is owed: a call is made to
// give it up. That one rule covers a hold that has ended, a grant that nobody took, and a call whose
// outcome is unknown.

// A debt is the most that Redis may have of the process. The zero debt is nothing.
type debt struct {
	// keyUntil is until when a stake may be ours. It is LongAgo if none can be, which is never
	// so during a tenure.
	keyUntil Instant
	// permits is the most that the stake may have. It is never below the tenure's.
	permits int
	// placeUntil is until when a place in Redis's queue may be ours. It is LongAgo if none can be.
	placeUntil Instant
	// standIn is what the next release must write in the stake's place, or take away again.
	// There is none during a tenure.
	standIn standIn

	// unlocking are the callers that are blocked in Unlock until Redis confirms the release,
	// oldest first. Between steps, it is empty unless a key is owed.
	unlocking list
	// unsure says that a call with no reply may have given up the stake already. If a release
	// then finds nothing, that does not show that the lock was lost.
	unsure bool
}

// A standIn is an owner that nobody renews. It keeps everyone out after the holder has gone, for the
// rest of a minimum hold or until a transfer is resumed. The zero standIn is none.
type standIn struct {
	// owner is its field in the lock's hash.
	owner string
	// note is stored with it.
	note string
	// until is when it ends. It is LongAgo for one that must be taken away again.
	until Instant
	// op is the request that writes it: Transfer for a new transfer, and otherwise Release.
	op store.Op
	// putBack says that it is a transfer's, which a Resume has taken, or may have, and did not use.
	putBack bool
}

func (d *debt) exists() bool      { return d.keyUntil != LongAgo || d.placeUntil != LongAgo }
func (d *debt) owesStandIn() bool { return d.standIn.owner != "" }

// owesKey reports whether Redis may have more of a stake than the holders use.
func (l *Lock) owesKey() bool {
	if l.debt.keyUntil == LongAgo {
		return false
	}
	return !l.held() || l.debt.permits > l.tenure.used
}

// raiseDebt makes the debt cover a stake that Redis has written by now, or may have.
func (s *step) raiseDebt(stake store.Stake) {
	if !stake.Any() {
		return
	}
	d := &s.debt
	d.keyUntil = max(d.keyUntil, s.now.add(stake.TTL))
	d.permits = max(d.permits, stake.Permits)
}

// recordDebt is told of every reply. It assumes that a call that failed has written all that it could.
func (s *step) recordDebt(c *Call) {
	if errs.Unsent(c.Err) {
		return
	}
	s.raiseDebt(c.Keep)
	if c.Place.Patience > 0 {
		s.debt.placeUntil = s.now.add(c.Place.Patience)
	} else if c.Yields && s.cfg.Redlock {
		// A server that refused the tenure's grant still has its place, which a try does not clear.
		s.debt.placeUntil = s.now.add(s.patience())
	}
	if c.Err == nil {
		return
	}
	s.raiseDebt(c.Want.Stake)
	s.debt.unsure = !c.Keep.Any()
	if c.Want.Resume { // it may have taken the transfer's key, which must go back
		s.owe(s.standInOf(&c.StandIn, store.Release))
	}
}

// recordGrant notes a stake that has come in return for the place.
func (s *step) recordGrant(stake store.Stake) {
	s.raiseDebt(stake)
	s.debt.placeUntil = LongAgo
}

// standInOf returns the stand-in of a transfer, or none for nil. op is Transfer to begin the
// transfer, and Release to put it back.
func (s *step) standInOf(transfer *store.StandIn, op store.Op) standIn {
	if transfer == nil {
		return standIn{}
	}
	return standIn{
		owner:   transfer.Owner,
		note:    transfer.Note,
		until:   s.now.add(transfer.TTL),
		op:      op,
		putBack: op == store.Release,
	}
}

// minHoldOf returns the stand-in for what is left of c's minimum hold, or none.
func (s *step) minHoldOf(c *Claim) standIn {
	if s.now >= c.minHoldEnd || c.Unstarted {
		return standIn{}
	}
	return standIn{owner: s.owner() + "/min-hold", until: c.minHoldEnd, op: store.Release}
}

// owe has the next release write a stand-in. That keeps this process's waiters out too, so the turn ends.
func (s *step) owe(in standIn) {
	if in.owner == "" {
		return
	}
	s.tenure.endTurn()
	s.debt.standIn = in
	s.debt.keyUntil = max(s.debt.keyUntil, in.until)
}

// takeBackTransfer has the next release remove the stand-in of a transfer that has failed. Its
// caller gets no ticket, so nobody could ever resume it.
func (d *debt) takeBackTransfer() {
	if d.standIn.op == store.Transfer {
		d.standIn.until = LongAgo
		d.standIn.op = store.Release
	}
}

// onReleased takes what came of a Release or a Transfer. Whatever stays in the debt is released again.
func (s *step) onReleased(c *Call) {
	d := &s.debt
	found := c.Reply.Outcome == store.Done
	switch {
	case c.Err != nil:
		if s.stopsReleasing() {
			s.forgive(c.Err)
		}
	case !found && c.Op == store.Transfer:
		d.takeBackTransfer() // a minority of Redlock's servers may have written it
		s.answerUnlocksBefore(c, false)
	case c.StandIn.TTL > 0 && d.standIn.until == LongAgo:
		// The transfer was taken back while c was writing it, so another release must remove it.
	default:
		d.standIn = standIn{}
		d.placeUntil = LongAgo
		s.pay(c, found)
	}
}

// stopsReleasing reports whether to give up a release that has failed. It is retried after any
// error, since even a wrong password may be right again in a moment. That stops once the key must
// have expired, or Close has waited enough.
func (s *step) stopsReleasing() bool {
	if s.held() {
		return false
	}
	expired := s.now >= max(s.debt.keyUntil, s.debt.placeUntil)
	closeHasWaited := s.closed && s.now.sub(s.backoff.began) >= s.cfg.Timeout
	return expired || closeHasWaited
}

// pay notes that Redis has no more of our stake than c kept. found says whether c met one.
func (s *step) pay(c *Call, found bool) {
	s.answerUnlocksBefore(c, found || s.debt.unsure)
	s.debt.keyUntil = LongAgo
	s.debt.permits = 0
	s.debt.unsure = false
	s.raiseDebt(c.Keep)
}

// abandonDue returns when a closed lock stops waiting for the sender to get to its release.
// A call must be in flight.
func (s *step) abandonDue() Instant {
	if c := s.conversation.call; s.closed && !s.held() && c.releases() {
		return c.Made.add(s.cfg.Timeout)
	}
	return Never
}

// forgive drops the debt, and leaves whatever Redis has to expire. Callers in Unlock get err.
func (s *step) forgive(err error) {
	s.moveAll(&s.debt.unlocking, done, err)
	s.debt = debt{}
}
