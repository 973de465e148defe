package lock

import "github.com/actorlock/actorlock/internal/store"

// An Event is something that has happened to a lock. Those on the way of every
// hold are one pointer, and so cost no allocation.
type Event interface{ isEvent() }

// These events come from callers.
type (
	// Arrived says that a caller asks for the lock.
	Arrived struct{ *Claim }
	// Withdrawn says that a caller waits no longer, for the lock or for its transfer.
	Withdrawn struct{ *Claim }
	// Started says that the caller of an Unstarted hold begins to use it.
	Started struct{ *Claim }
	// AlertAsked says that a holder wants to hear when another caller waits. It comes once at most.
	AlertAsked struct{ *Claim }
	// Lapsed says that a holder has seen its deadline pass. Its hold is over, whatever
	// Prolong has said since.
	Lapsed struct{ *Claim }
	// Unlocked says that a holder is finished.
	Unlocked struct{ *Claim }
	// Undone is Unlocked by a caller that never used the hold, and so owes no minimum hold.
	Undone struct{ *Claim }
	// Transferred is Unlocked by a holder that leaves the key to a later Resume.
	Transferred struct {
		*Claim
		// StandIn is what keeps the key until then.
		StandIn *store.StandIn
	}
	// Extended says that a holder wants more time.
	Extended struct{ *Extension }
)

// These events come from the store, the clock and the manager.
type (
	// Replied says that a call is over. Its Reply and Err are now set.
	Replied struct{ *Call }
	// Recalled says that a call was taken back in time, and will never be sent.
	Recalled struct{ *Call }
	// Woken says that the lock may be free: a message has come, or a new subscription stands.
	Woken struct {
		// Inherited is the serial under which a release has written the key for this process.
		// It is 0 if the message only says to ask.
		Inherited int64
	}
	// Deafened says that a subscription has failed, or stands again.
	Deafened struct {
		// Channel is that of the subscription.
		Channel store.Channel
		// Deaf is true if it has failed.
		Deaf bool
	}
	// Noticed says that a holder should ask Redis about its key.
	Noticed struct{}
	// Ticked says only that time has passed.
	Ticked struct{}
	// Removed says that this manager has itself removed a stake of its own, by ForceUnlock.
	Removed struct {
		// Serial is the one that the stake had.
		Serial int64
	}
	// Closing says to reject waiters from now on, but to serve the holders until they unlock.
	Closing struct{}
	// Abandoned says to stop now, and to leave the key to expire.
	Abandoned struct{}
	// Panicked says that a step has panicked, so that the state cannot be trusted.
	Panicked struct {
		// During is the event of that step.
		During Event
		// Err is what the waiters are told.
		Err error
	}
)

func (*Claim) isEvent()     {}
func (*Extension) isEvent() {}
func (*Call) isEvent()      {}
func (Woken) isEvent()      {}
func (Deafened) isEvent()   {}
func (Noticed) isEvent()    {}
func (Ticked) isEvent()     {}
func (Removed) isEvent()    {}
func (Closing) isEvent()    {}
func (Abandoned) isEvent()  {}
func (Panicked) isEvent()   {}

// An Effect is something that the shell must do, in the order given.
type Effect interface{ isEffect() }

// These effects act on the store.
type (
	// Submit gives a call to the store. Replied must follow, unless the call is recalled.
	Submit struct{ Call *Call }
	// Recall takes a call back if it has not been sent. Recalled must then follow.
	Recall struct{ Call *Call }
)

// These effects act on callers. A claim's arrival is answered once, by Grant or Refuse. Its unlock
// is answered once too, by Release or Refuse.
type (
	// Grant tells a caller that it holds the lock, until its Deadline.
	Grant struct{ Claim *Claim }
	// Prolong tells a holder that its Deadline has moved. If the holder has already seen the
	// old one pass, the shell must send Lapsed.
	Prolong struct{ Claim *Claim }
	// Want tells a holder that another caller waits for what it has.
	Want struct{ Claim *Claim }
	// Release tells a caller that its unlock has succeeded.
	Release struct{ Claim *Claim }
	// Refuse tells a caller that its arrival, or its unlock, has failed with Err.
	Refuse struct {
		Claim *Claim
		Err   error
	}
	// Cancel ends a holder's contexts with Err. ErrLost ends the hold too, and ErrClosed does not.
	Cancel struct {
		Claim *Claim
		Err   error
	}
	// Extend answers an Extension. Err is nil if the hold now lasts as long as was asked.
	Extend struct {
		Extension *Extension
		Err       error
	}
)

// An Incident is the effect of counting something, or logging it.
type Incident uint8

// The incidents.
const (
	GrantedByRedis Incident = iota
	HandedOff
	RenewalFailed
	FixedLeaseRanOut
	RenewedLeaseRanOut
	KeyRemoved
	Incidents // how many there are
)

func (Submit) isEffect()   {}
func (Recall) isEffect()   {}
func (Grant) isEffect()    {}
func (Prolong) isEffect()  {}
func (Want) isEffect()     {}
func (Release) isEffect()  {}
func (Refuse) isEffect()   {}
func (Cancel) isEffect()   {}
func (Extend) isEffect()   {}
func (Incident) isEffect() {}
