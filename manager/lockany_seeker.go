package manager

// A seeker is a caller in a pool's line. The pool's mutex guards all that changes.
type seeker struct {
	mode   mode
	try    bool       // it will not wait
	orders chan order // has the latest order, until the caller reads it

	phase      seekerPhase
	askedAfter int             // how many looks had begun when it last asked. Those are too old to refuse it.
	offer      string          // the name that it is trying
	tried      map[string]bool // is dealt to it no more, or one that only seems free would be for ever
	faults     int             // how many of its tries got no answer
	claimed    map[string]bool // the names that it has been told to queue for
	crowdedOut bool            // Redis has shown that there was no name for it
	holder     nameStatus      // the one to blame for that, if it was not behind a waiter
}

type seekerPhase uint8

const (
	seekerAsks   seekerPhase = iota // for a name, or to hear that there is none
	seekerTries                     // its offer
	seekerWaits                     // at the turnstile
	seekerClaims                    // every name, as the first in line
	seekerIsDone                    // it has left, or has been told to
)

// An order tells a caller what to do next. The zero order says that there is no name for it.
type order struct {
	try      string   // take this name
	queueFor []string // there is none, so wait for the first of these
	err      error    // give up
}

func newSeeker(o *options) *seeker {
	return &seeker{mode: o.mode(), try: o.Try, orders: make(chan order, 1), tried: map[string]bool{}, claimed: map[string]bool{}}
}

// tell replaces any order that s has not read.
func (s *seeker) tell(phase seekerPhase, o order) {
	s.phase = phase
	select {
	case <-s.orders:
	default:
	}
	s.orders <- o
}

// needsLook reports whether a look can change anything for s.
func (s *seeker) needsLook() bool { return s.phase != seekerTries && s.phase != seekerIsDone }
