package quorum

import "time"

// stallAfter is how long a server may stay silent, beyond its usual time, after a majority has
// answered without it. Then it is stalled, and is no longer waited for.
const stallAfter = 100 * time.Millisecond

// A server's health tells whether it is stalled, or only slow or busy.
//
// A reply to any call is a sign of life. So a server that is working through a long queue in this
// process is not stalled, however long the last request in that queue has to wait.
//
// Voter.mu guards all fields.
type health struct {
	// calls is how many jobs and survey questions the server has yet to answer.
	calls int
	// rtt is the round-trip time of the latest reply. It is 0 before the first.
	rtt time.Duration
	// missed is when a majority first answered without the server. It goes back to zero when the
	// server replies, or gets a call after having had none.
	missed time.Time
	// failed is when a job last failed. It is zero if the server has replied since.
	failed time.Time
	// failure is that job's error. It is nil whenever failed is zero.
	failure error
}

// begin notes a new call. Silence counts only while something is being asked, so a server that
// had no calls starts afresh.
func (h *health) begin() {
	h.calls++
	if h.calls == 1 {
		h.missed = time.Time{}
	}
}

// end notes that a call has been answered or dropped.
func (h *health) end() { h.calls-- }

// heard notes the answer to a call that was sent at the given time.
func (h *health) heard(sent, now time.Time, err error) {
	if err != nil {
		h.failed = now
		h.failure = err
		return
	}
	h.rtt = now.Sub(sent)
	h.missed = time.Time{}
	h.failed = time.Time{}
	h.failure = nil
}

// failureSince returns the error of the latest job, if that failed after the given time.
func (h *health) failureSince(t time.Time) error {
	if h.failed.After(t) {
		return h.failure
	}
	return nil
}

// miss notes that a majority has answered without the server, and returns how much longer it is
// worth waiting for. If that is not positive, the server is stalled.
func (h *health) miss(now time.Time) time.Duration {
	if h.missed.IsZero() {
		h.missed = now
	}
	allowed := stallAfter + 2*h.rtt
	return allowed - now.Sub(h.missed)
}
