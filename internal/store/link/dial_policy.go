package link

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// One policy for dialling.
//
// A fleet that is cut off comes back all at once, and a TLS handshake costs the server
// milliseconds. It does not recover if each process throws away a slow dial for a new one,
// at the same moment as the others, and dials for its subscriptions too. So a dial gets much
// time, pauses vary, and a server that has been slow is given room.

const (
	// dialPause is the least between two dials of a server that cannot be reached, or keeps
	// dropping its connections, however many callers need it.
	dialPause = 200 * time.Millisecond
	// maxPause keeps a holder within half a second of a server that is back, and so well
	// within the pause that its rivals make.
	maxPause = 450 * time.Millisecond
	// maxLastingPause follows an error that keeps coming, and that only a person can end.
	maxLastingPause = 10 * time.Second

	// A first dial has as long as timeoutsPerDial calls. One that runs out of time doubles
	// that for the next, up to maxDoublings times.
	timeoutsPerDial = 8
	maxDoublings    = 4
)

// A dialPolicy decides when a server is dialled, and how long it is waited for, from how it has
// answered so far. All of a node's connections share one. It reads no clock and draws no
// number, and is safe for concurrent use.
type dialPolicy struct {
	timeout      time.Duration // in which a healthy server answers
	maxTolerance time.Duration // bounds what lateness adds to the time that a dead connection is kept

	mu        sync.Mutex
	err       error     // of the latest dial
	failures  int       // dials in a row that have failed, for good or else not, as the latest has
	doublings int       // of a dial's time, since the latest that succeeded
	failedAt  time.Time // when the latest dial failed
	dueAt     time.Time // no dial begins before then
	othersAt  time.Time // no subscription dials before then

	lateBy    time.Duration // how long the slowest of the latest answers took
	lateUntil time.Time     // until when the next may be as slow
}

// failed notes a dial's error, which has been through Classify. chance lies in [0, 1).
func (p *dialPolicy) failed(now time.Time, err error, chance float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errs.Lasting(err) != errs.Lasting(p.err) {
		p.failures = 0
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.doublings = min(p.doublings+1, maxDoublings)
	}
	longest := maxPause
	if errs.Lasting(err) {
		longest = maxLastingPause
	}
	longest = min(longest, dialPause*3/2<<min(p.failures, 8))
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

// connected notes how long it took to get the connection that renews. If that was long, other
// processes are likely still waiting for theirs, and our subscriptions leave the server to them.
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

// pause returns how long the next dial must wait, if that is positive.
func (p *dialPolicy) pause(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dueAt.Sub(now)
}

// pauseForOthers returns how long a subscription must wait before it asks for a dial, if that is positive.
func (p *dialPolicy) pauseForOthers(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.othersAt.Sub(now)
}

// standingError returns the latest dial's error if the next dial is too far off to wait for.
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
	return p.timeout<<p.doublings + 3*greeting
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

// fresh returns a policy for a server that has not been dialled, whose first dial is as long as p's next.
func (p *dialPolicy) fresh() *dialPolicy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &dialPolicy{timeout: p.timeout, maxTolerance: p.maxTolerance, doublings: p.doublings}
}

func between(least, most time.Duration, chance float64) time.Duration {
	return least + time.Duration(chance*float64(most-least))
}
