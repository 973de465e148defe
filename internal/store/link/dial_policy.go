package link

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// One policy for dialing.
//
// A fleet that is cut off comes back all at once, and a TLS handshake costs the server
// milliseconds. It does not recover if each process throws away a slow dial for a new one,
// at the same moment as the others, and dials for its subscriptions too. So a dial gets much
// time, pauses vary, and a server that has been slow is given room.

const (
	// dialPause is the least time between two dials of a server that cannot be reached, or keeps
	// dropping its connections, however many callers need it.
	dialPause = 200 * time.Millisecond
	// maxPause is the longest pause after an error that may pass. It brings a holder back within half a
	// second of its server, and so well before its rivals take new locks there (see trust.Pause).
	maxPause = 450 * time.Millisecond
	// maxLastingPause is the longest pause after an error that keeps coming, and that only a person can end.
	maxLastingPause = 10 * time.Second

	// timeoutsPerDial is how many times as long as a call a first dial may take.
	timeoutsPerDial = 8
	// maxDoublings bounds how often that time is doubled, which each dial that runs out of it does for the next.
	maxDoublings = 4
)

// A dialPolicy decides when a server is dialed, and how long it is waited for, from how it has
// answered so far. All of a node's connections share one. It is safe for concurrent use. It reads no
// clock and draws no random number: its callers pass now, and a chance that lies in [0, 1).
type dialPolicy struct {
	// These are fixed before the first dial.

	// timeout is the time in which a healthy server answers.
	timeout time.Duration
	// maxTolerance bounds how far late answers stretch the time for which a dead connection is kept.
	maxTolerance time.Duration

	// mu guards the fields below it.
	mu sync.Mutex
	// err is the error of the latest dial. It is nil if that succeeded, or there has been none.
	err error
	// failures counts the latest dials in a row that have failed, all with lasting errors or all with passing ones.
	failures int
	// doublings is how often a dial's time has been doubled since one succeeded, up to maxDoublings.
	doublings int
	// failedAt is when a dial last failed, or zero if none has.
	failedAt time.Time
	// dueAt is the time before which no dial begins. It is zero while err is nil.
	dueAt time.Time
	// othersAt is the time before which no subscription dials. It is zero until the shared connection
	// has been slow to make.
	othersAt time.Time
	// lateBy is how long the slowest of the latest late answers took. It counts only until lateUntil.
	lateBy time.Duration
	// lateUntil is the time until which the next answer may be as slow. It is zero if none has been late.
	lateUntil time.Time
}

// failed notes a dial's error, which has been through Classify, and sets the pause before the next dial.
func (p *dialPolicy) failed(now time.Time, err error, chance float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errs.Lasting(err) != errs.Lasting(p.err) {
		p.failures = 0
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.doublings = min(p.doublings+1, maxDoublings)
	}
	ceiling := maxPause
	if errs.Lasting(err) {
		ceiling = maxLastingPause
	}
	// The pause doubles with each failure. Eight doublings pass any ceiling, and cannot overflow.
	longest := min(ceiling, (dialPause*3/2)<<min(p.failures, 8))
	p.dueAt = now.Add(between(longest*2/3, longest, chance))
	p.failedAt = now
	p.failures++
	p.err = err
}

// succeeded notes a dial that has given a connection.
func (p *dialPolicy) succeeded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = nil
	p.failures = 0
	p.doublings = 0
	p.dueAt = time.Time{}
}

// connected notes how long it took to get the shared connection, which renews. If that was long,
// other processes are likely still waiting for theirs, and our subscriptions leave the server to them.
func (p *dialPolicy) connected(now time.Time, took time.Duration, chance float64) {
	if took <= p.timeout/2 {
		return
	}
	p.answeredLate(now, took)
	p.mu.Lock()
	defer p.mu.Unlock()
	least := min(took, 2*p.timeout)
	p.othersAt = now.Add(between(least, 3*least, chance))
}

// answeredLate notes that the server was slow, and not gone.
func (p *dialPolicy) answeredLate(now time.Time, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !now.Before(p.lateUntil) {
		p.lateBy = 0
	}
	p.lateBy = max(p.lateBy, took)
	p.lateUntil = now.Add(2 * min(p.lateBy, p.maxTolerance))
}

// hurry cuts a long pause down to the shortest, for a hold that would not outlast it.
func (p *dialPolicy) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if soonest := p.failedAt.Add(dialPause); soonest.Before(p.dueAt) {
		p.dueAt = soonest
	}
}

// pause returns how long the next dial must wait. A result that is not positive means no wait.
func (p *dialPolicy) pause(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dueAt.Sub(now)
}

// pauseForOthers returns how long a subscription must wait before it asks for a dial, which leaves the
// server to other processes. A result that is not positive means no wait.
func (p *dialPolicy) pauseForOthers(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.othersAt.Sub(now)
}

// standingError returns the latest dial's error if the next dial is too far off to wait for, or else nil.
func (p *dialPolicy) standingError(now time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dueAt.Sub(now) > maxPause {
		return p.err
	}
	return nil
}

// dialLimit returns how long the next dial has until the server greets it.
func (p *dialPolicy) dialLimit() time.Duration { return timeoutsPerDial * p.stepLimit(0) }

// stepLimit returns how long a question to a new connection has, after a greeting that took so long.
func (p *dialPolicy) stepLimit(greeting time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return (p.timeout << p.doublings) + 3*greeting
}

// tolerance returns for how long a connection may owe a reply before it counts as quiet. After
// a slow answer that is longer than usual. Otherwise:
//
//  1. The server stalls, and each process dials a successor.
//  2. Their handshakes stall it again.
func (p *dialPolicy) tolerance(now time.Time, usual time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Before(p.lateUntil) {
		return max(usual, min(2*p.lateBy, p.maxTolerance))
	}
	return usual
}

// fresh returns a policy for a server that has not been dialed, whose first dial is as long as p's next.
func (p *dialPolicy) fresh() *dialPolicy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &dialPolicy{timeout: p.timeout, maxTolerance: p.maxTolerance, doublings: p.doublings}
}

// between returns the time that lies so far from least towards most as chance says.
func between(least, most time.Duration, chance float64) time.Duration {
	return least + time.Duration(chance*float64(most-least))
}
