package quorum

import "time"

// stallAfter is how long a server may stay silent, beyond its usual, after a
// majority has answered without it. Then it is stalled, and is no longer waited for.
const stallAfter = 100 * time.Millisecond

// A server's health tells whether it is stalled, or only slow or busy. Any answer is a
// sign of life, so a request that is only queued in this process does not count against it.
type health struct {
	calls  int           // that are unanswered
	rtt    time.Duration // of the latest answer
	missed time.Time     // when a majority first did without it; zero once it answers
	failed time.Time     // when a call last failed; zero once it answers
}

// begin notes a new call. Silence counts only while something is being asked.
func (h *health) begin() {
	if h.calls++; h.calls == 1 {
		h.missed = time.Time{}
	}
}

func (h *health) end() { h.calls-- }

func (h *health) heard(sent, now time.Time, err error) {
	if err != nil {
		h.failed = now
	} else {
		h.rtt, h.missed, h.failed = now.Sub(sent), time.Time{}, time.Time{}
	}
}

// miss notes that a majority has answered without the server, and returns how
// much longer it is worth waiting for.
func (h *health) miss(now time.Time) time.Duration {
	if h.missed.IsZero() {
		h.missed = now
	}
	return stallAfter + 2*h.rtt - now.Sub(h.missed)
}
