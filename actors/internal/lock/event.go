package lock

import "github.com/actorlock/actorlock/internal/store"

// An Event is something that has happened to a lock. Those on the way of every
// hold are one pointer, and so cost no allocation.
type Event interface{ isEvent() }

// From callers.
type (
	Arrived     struct{ *Claim }
	Withdrawn   struct{ *Claim } // it waits no longer, for the lock or for its transfer
	Started     struct{ *Claim } // it is no longer Unstarted
	AlertAsked  struct{ *Claim } // it asks, once, to hear when it is wanted
	Lapsed      struct{ *Claim } // it has seen its deadline pass, whatever Prolong has said since
	Unlocked    struct{ *Claim }
	Undone      struct{ *Claim } // Unlocked, by a caller that never used the hold
	Transferred struct {
		*Claim
		StandIn *store.StandIn
	}
	Extended struct{ *Extension }
)

// From the store, the clock and the manager.
type (
	Replied  struct{ *Call }           // whose Reply and Err are now set
	Recalled struct{ *Call }           // it will never be sent
	Woken    struct{ Inherited int64 } // by a message or a new subscription. Inherited is a handover's serial.
	Deafened struct {                  // its subscription to a channel has failed, or stands again
		Channel store.Channel
		Deaf    bool
	}
	Noticed   struct{}
	Ticked    struct{}
	Removed   struct{ Serial int64 } // what the process had under it is known to be gone
	Closing   struct{}               // refuse waiters, but see the holders out
	Abandoned struct{}               // stop now, and leave the key to expire
	Panicked  struct {
		During Event
		Err    error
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

// On the store.
type (
	Submit struct{ Call *Call } // and send Replied, unless it is recalled
	Recall struct{ Call *Call } // and send Recalled, if it had not been sent
)

// On callers. A claim's arrival is answered once, and so is its unlock.
type (
	Grant   struct{ Claim *Claim } // it holds the lock until its Deadline
	Prolong struct{ Claim *Claim } // its Deadline has moved. If it saw the old one pass, send Lapsed.
	Want    struct{ Claim *Claim } // another caller waits for what it has
	Release struct{ Claim *Claim } // its unlock has succeeded
	Refuse  struct {               // its arrival, or its unlock, has failed
		Claim *Claim
		Err   error
	}
	Cancel struct { // end its contexts: ErrLost ends the hold too, and ErrClosed does not
		Claim *Claim
		Err   error
	}
	Extend struct { // the outcome of an Extension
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
