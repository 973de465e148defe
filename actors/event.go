package actors

import "github.com/actorlock/actorlock/internal/store"

// An event is a message to a lock.
type event interface{ isEvent() }

type (
	arrived   struct{ *Claim }
	withdrawn struct{ *Claim } // its wait is over
	unlocked  struct{ *Claim }
	extended  struct{ *extension }
	replied   struct {
		call  *call
		reply store.Reply
		err   error
	}
	// removed says that the key is known to be gone from under the tenures up to a serial.
	removed struct {
		serial int64
		done   chan<- struct{} // with room for one
	}
	woken     struct{} // by a message, or by a new subscription
	ticked    struct{}
	closing   struct{} // refuse waiters, but see the holder out
	abandoned struct{} // stop now, and leave the key to expire
)

func (arrived) isEvent()   {}
func (withdrawn) isEvent() {}
func (unlocked) isEvent()  {}
func (extended) isEvent()  {}
func (replied) isEvent()   {}
func (removed) isEvent()   {}
func (woken) isEvent()     {}
func (ticked) isEvent()    {}
func (closing) isEvent()   {}
func (abandoned) isEvent() {}
