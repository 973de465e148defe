package manager

// A seeker is a caller's entry in a pool's line. Its first three fields never change, and the
// pool's mutex guards the rest.
type seeker struct {
	// mode is how much of a name the caller wants.
	mode mode
	// try is true if the caller will not wait.
	try bool
	// orders has room for one order. It has the latest, until the caller reads it.
	orders chan order

	// phase is what the caller is doing, or has been told to do.
	phase seekerPhase
	// askedAfter is how many looks had begun when the caller last asked for one. Those looks are
	// too old to tell it that there is no name: see pool.ask.
	askedAfter int
	// offer is the name that the caller was last dealt, or "". In seekerTries it is trying that name.
	offer string
	// tried has the names that the caller has tried in vain. It is not dealt those again, or it
	// could try for ever a name that only seems free.
	tried map[string]bool
	// faults is how many of its tries have failed through a fault of Redis's. See maxFaults.
	faults int
	// pastTurnstile is true once the caller has been granted the turnstile, which happens once at most.
	pastTurnstile bool
	// claimed has the names that the caller has been told to queue for, and has not dropped since.
	claimed map[string]bool
	// crowdedOut is true once Redis has shown that there was no name for the caller. Only then
	// may the call's error say that the names are taken.
	crowdedOut bool
	// holder is a held name with its holder, for that error to blame. It is zero if no look has
	// found one, or if the caller was behind another waiter.
	holder nameStatus
}

// A seekerPhase is how far a caller has got. The comment in lockany_pool.go lists the steps.
type seekerPhase uint8

const (
	seekerAsks   seekerPhase = iota // It waits for a look to deal it a name, or to say that there is none.
	seekerTries                     // It is trying the name that it was dealt.
	seekerWaits                     // It was dealt nothing, and is at the turnstile.
	seekerClaims                    // It is the first in line, and queues for every name.
	seekerIsDone                    // It has left, or has been told to.
)

// An order tells a caller what to do next. At most one of its fields is set.
//
// The zero order says that there is no name for the caller. One that will wait then queues at
// the turnstile, and any other gives up.
type order struct {
	// try is a name that seems free. The caller is to make one attempt at it.
	try string
	// queueFor says that there is no name for the caller, which is to queue for all of these
	// and take the first that is granted.
	queueFor []string
	// err is the error with which the caller is to give up.
	err error
}

func newSeeker(o *options) *seeker {
	return &seeker{
		mode:    o.mode(),
		try:     o.Try,
		orders:  make(chan order, 1),
		tried:   map[string]bool{},
		claimed: map[string]bool{},
	}
}

// tell moves s to a phase and sends it an order, which replaces any that it has not read.
// The pool's mutex must be held. That leaves only one sender, so the send never blocks.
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
