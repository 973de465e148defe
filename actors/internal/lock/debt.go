package lock

import (
	"cmp"
	"errors"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store"
)

// What Redis may still have of us.
//
// The debt rises with every call that may have written something, whether or not it
// was answered. It falls only when an Acquire or a Release is answered, since each of
// those clears all that the process has and does not keep. It is forgiven when a release
// fails and Redis must have dropped it all by now, or Close has waited enough. doc.go
// has the words.
//
// Whatever of it the holders do not use, and the waiters do not need, is owed. That
// one rule covers a hold that has ended, a grant that nobody took, and a call whose
// outcome is unknown.

// ErrNoRelease ends an unlock to which Redis said neither yes nor no.
var ErrNoRelease error = &errs.Fault{Err: errors.New("the release has had no reply yet")}

// A debt is the most that Redis may have of the process.
type debt struct {
	keyUntil   Instant // a stake may be ours until then; LongAgo if none is
	permits    int     // of that stake
	placeUntil Instant // likewise a place in the queue
	standIn    standIn // that we have yet to write in the stake's place, or to take away

	unlocking list // wait for what they had to be paid, oldest first
	unsure    bool // a call with no reply may have given up the stake already
}

// A bar keeps everyone out for a minimum hold or a transfer. The zero bar is none.
type standIn struct {
	owner, note string
	until       Instant // LongAgo for one that must be taken away again
	op          store.Op
	putBack     bool // it is a transfer's, which a Resume may have taken in vain
}

func (d *debt) exists() bool      { return d.keyUntil != LongAgo || d.placeUntil != LongAgo }
func (d *debt) owesStandIn() bool { return d.standIn.owner != "" }

// owesKey reports whether Redis may have more of a stake than the holders use.
func (l *Lock) owesKey() bool {
	return l.debt.keyUntil != LongAgo && (!l.held() || l.debt.permits > l.tenure.used)
}

// mayHave raises the debt to a stake that Redis has, or may have, written by now.
func (s *step) raiseDebt(stake store.Stake) {
	if d := &s.debt; stake.Any() {
		d.keyUntil, d.permits = max(d.keyUntil, s.now.add(stake.TTL)), max(d.permits, stake.Permits)
	}
}

// recordDebt is told of every reply, and assumes the most of one that failed.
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
	if c.Err != nil {
		s.raiseDebt(c.Want.Stake)
		s.debt.unsure = !c.Keep.Any()
		if c.Want.Resume { // it may have taken the transfer's key, which must go back
			s.owe(s.standInOf(&c.StandIn, store.Release))
		}
	}
}

// recordGrant notes a stake that has come in return for the place.
func (s *step) recordGrant(stake store.Stake) {
	s.raiseDebt(stake)
	s.debt.placeUntil = LongAgo
}

func (s *step) standInOf(b *store.StandIn, op store.Op) standIn {
	if b == nil {
		return standIn{}
	}
	return standIn{owner: b.Owner, note: b.Note, until: s.now.add(b.TTL), op: op, putBack: op == store.Release}
}

// minHoldOf returns what is left of c's minimum hold.
func (s *step) minHoldOf(c *Claim) standIn {
	if s.now >= c.minHoldEnd || c.Unstarted {
		return standIn{}
	}
	return standIn{owner: s.owner() + "/min-hold", until: c.minHoldEnd, op: store.Release}
}

func (s *step) owe(b standIn) {
	if b.owner != "" {
		s.tenure.endTurn()
		s.debt.standIn, s.debt.keyUntil = b, max(s.debt.keyUntil, b.until)
	}
}

// takeBackTransfer is for a ticket that its caller will never have.
func (d *debt) takeBackTransfer() {
	if d.standIn.op == store.Transfer {
		d.standIn.until, d.standIn.op = LongAgo, store.Release
	}
}

// unlock ends c's hold, and leaves b in its place. c is answered once what it had is
// free or has passed on.
func (s *step) unlock(c *Claim, b standIn) {
	if c.phase == holding && c.Deadline == LongAgo { // the caller saw its deadline pass
		s.runOut(c)
	}
	if c.phase != holding {
		s.move(c, done, c.whyEnded())
		return
	}
	s.owe(b)
	s.move(c, unlocking, errs.ErrReleased)
}

// answerUnlocks lets Unlock return: at once if nothing is owed, as after a handoff,
// and else after Timeout, though the release goes on.
func (s *step) answerUnlocks() {
	if !s.owesKey() {
		s.moveAll(&s.debt.unlocking, done, nil)
	}
	for s.now >= s.unlockDue() {
		s.failUnlock(s.debt.unlocking.head)
	}
}

func (s *step) unlockDue() Instant {
	if c := s.debt.unlocking.head; c != nil {
		return c.unlockedAt.add(s.cfg.Timeout)
	}
	return Never
}

func (s *step) failUnlock(c *Claim) {
	s.debt.takeBackTransfer()
	s.move(c, done, cmp.Or(s.backoff.fault(), s.withHoldbackReason(ErrNoRelease)))
}

// onReleased has a release retried after any error, since a wrong password may be right
// again in a moment. That stops once the key must have expired, or Close has waited enough.
func (s *step) onReleased(c *Call) {
	d, found := &s.debt, c.Reply.Outcome == store.Done
	switch {
	case c.Err != nil:
		if !s.held() && (s.now >= max(d.keyUntil, d.placeUntil) || (s.closed && s.now.sub(s.backoff.began) >= s.cfg.Timeout)) {
			s.forgive(c.Err)
		}
	case !found && c.Op == store.Transfer:
		d.takeBackTransfer() // a minority of Redlock's servers may have it
		s.answerUnlocksBefore(c, false)
	case c.StandIn.TTL > 0 && d.standIn.until == LongAgo: // it was taken back meanwhile, and must go again
	default:
		d.standIn, d.placeUntil = standIn{}, LongAgo
		s.pay(c, found)
	}
}

// pay notes that Redis has no more of our stake than c kept. found says whether c met one.
func (s *step) pay(c *Call, found bool) {
	s.answerUnlocksBefore(c, found || s.debt.unsure)
	s.debt.keyUntil, s.debt.permits, s.debt.unsure = LongAgo, 0, false
	s.raiseDebt(c.Keep)
}

// answerUnlocksBefore answers those whom call has released. A key that was not found
// means a loss, but not past a hold's deadline:
//  1. A hold with 100 ms left is unlocked.
//  2. The release takes 150 ms, and the key expires meanwhile.
//
// A transfer has failed either way.
func (s *step) answerUnlocksBefore(call *Call, found bool) {
	for c := s.debt.unlocking.head; c != nil && c.predates(call); c = s.debt.unlocking.head {
		if found || (s.now >= c.Deadline && call.Op != store.Transfer) {
			s.move(c, done, nil)
		} else {
			s.emit(KeyRemoved)
			s.move(c, done, errs.ErrLost)
		}
	}
}

// abandonDue returns when a closed lock stops waiting for the sender to get to the call in flight.
func (s *step) abandonDue() Instant {
	if c := s.conversation.call; s.closed && !s.held() && c.releases() {
		return c.Made.add(s.cfg.Timeout)
	}
	return Never
}

// forgive leaves it all to expire.
func (s *step) forgive(err error) {
	s.moveAll(&s.debt.unlocking, done, err)
	s.debt = debt{}
}
