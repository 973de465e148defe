package link

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/redis/rueidis"
)

// lookUpEvery is how often a dial that goes on resolves its host again.
const lookUpEvery = 2 * time.Second

// A dialRace is one dial. It tries a host's IP addresses side by side, and the first at which Redis
// speaks is used. To have accepted the connection is not enough: the kernel does that for a
// server or a proxy that hangs.
//
// An address that stays silent has two candidates. The first goes on, since a slow server will
// answer that one soonest. The second is replaced from time to time, and finds a server that is back.
type dialRace struct {
	// These never change.

	// dialer has the options to connect by.
	dialer
	// conn is the Conn that adopts the winner.
	conn *Conn
	// clientOpt has the options for each candidate's rueidis client.
	clientOpt rueidis.ClientOption
	// period is the time between two look-ups of the host.
	period time.Duration
	// ended gets each candidate that has been greeted, or has failed. It has no buffer, so a candidate
	// knows whether the race has taken it.
	ended chan *candidate

	// Only the goroutine that calls run uses these.

	// expected is the IP address that answered the latest time, which is tried first. It is "" if
	// there is none, or the host no longer has it.
	expected string
	// queue has the IP addresses to try next, in order.
	queue []string
	// running has the candidates that are in the race, oldest first. An address has two at most.
	running []*candidate
	// firstFailure is the error of the first candidate that failed, or nil.
	firstFailure error
	// tellingFailure is the first error from an address that accepted the connection or was silent, or
	// nil. A bad certificate or silence at one address says more than that nothing listens at another.
	// Redlock would take the latter for a server that is down, and has no holder.
	tellingFailure error
}

// dial gives c a connection to its address, within limit.
func (d dialer) dial(c *Conn, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	r := newDialRace(d, c, limit)
	c.resp2 = r.clientOpt.AlwaysRESP2
	ips, err := d.resolve(ctx, c.addr)
	if err != nil {
		return err
	}
	return r.run(ctx, ips)
}

func newDialRace(d dialer, c *Conn, limit time.Duration) *dialRace {
	return &dialRace{
		dialer:    d,
		conn:      c,
		clientOpt: d.optionsFor(c.addr, limit),
		period:    min(lookUpEvery, d.opt.Dialer.Timeout),
		ended:     make(chan *candidate),
		expected:  c.ip,
	}
}

// run starts candidates at ips, until one has an answer, all have failed, or ctx ends.
func (r *dialRace) run(ctx context.Context, ips []string) error {
	lookUps := make(chan []string)
	r.link.Go(func() { r.keepResolving(ctx, ips, lookUps) })
	r.plan(ips)
	for len(r.queue) > 0 || len(r.running) > 0 {
		var nextIsDue <-chan time.Time
		if len(r.queue) > 0 && !r.awaitsExpected() {
			if started := r.startNext(ctx); !started {
				return errClosed
			}
			nextIsDue = time.After(askNextAfter)
		}
		select {
		case k := <-r.ended:
			// An error reply ends the race too, or each address would count a failed login.
			if k.err == nil || errorReply(k.err) != "" {
				return k.adopt()
			}
			r.fail(k)
		case latest := <-lookUps:
			for _, k := range r.running {
				k.waited += r.period
			}
			r.plan(latest)
		case <-nextIsDue:
		case <-ctx.Done():
			return cmp.Or(r.tellingFailure, ctx.Err())
		}
	}
	return cmp.Or(r.tellingFailure, r.firstFailure, rueidis.ErrNoAddr)
}

// keepResolving sends the host's addresses every period, or the ones before if it cannot find them in time.
func (r *dialRace) keepResolving(ctx context.Context, ips []string, to chan<- []string) {
	for Sleep(ctx, r.period) {
		brief, cancel := context.WithTimeout(ctx, r.period)
		found, err := r.resolve(brief, r.conn.addr)
		cancel()
		if err == nil {
			ips = found
		}
		offer(ctx, to, ips)
	}
}

// plan makes a new queue of those of ips that need a candidate, with the expected one first.
func (r *dialRace) plan(ips []string) {
	if !slices.Contains(ips, r.expected) {
		r.expected = ""
	}
	r.queue = nil
	for _, ip := range ips {
		if !r.needsCandidate(ip) {
			continue
		}
		if ip == r.expected {
			r.queue = slices.Insert(r.queue, 0, ip)
		} else {
			r.queue = append(r.queue, ip)
		}
	}
}

// needsCandidate reports whether an address has no candidate, or its latest is overdue.
func (r *dialRace) needsCandidate(ip string) bool {
	candidates := r.candidatesAt(ip)
	if len(candidates) == 0 {
		return true
	}
	latest := candidates[len(candidates)-1]
	return latest.waited >= r.allowance(candidates[0], latest)
}

// allowance returns how long the latest candidate at an address is waited for before another
// is started. That is longer where another would cost the server a handshake, and longest once
// the server has done one.
func (r *dialRace) allowance(oldest, latest *candidate) time.Duration {
	timeout := r.opt.Dialer.Timeout
	switch {
	case oldest.handshakeDone.Load() || latest.handshakeDone.Load():
		return 4 * timeout
	case latest.handshakeBegun.Load():
		return 2 * timeout
	}
	return timeout
}

// awaitsExpected reports whether the other addresses must wait for a handshake at the one
// that answered the latest time. They may well lead to the same server, which is then busy.
func (r *dialRace) awaitsExpected() bool {
	candidates := r.candidatesAt(r.expected)
	if r.expected == "" || len(candidates) == 0 {
		return false
	}
	oldest := candidates[0]
	return oldest.handshakeBegun.Load() && oldest.waited < 2*r.opt.Dialer.Timeout
}

// candidatesAt returns the candidates at an address, oldest first, in a slice of their own.
func (r *dialRace) candidatesAt(ip string) []*candidate {
	return slices.DeleteFunc(slices.Clone(r.running), func(k *candidate) bool { return k.ip != ip })
}

// startNext starts a candidate at the next address of the queue, and reports false if the link has
// closed. If that address has two already, the new one replaces the second.
func (r *dialRace) startNext(ctx context.Context) (started bool) {
	k := newCandidate(r.conn, r.dialer, r.queue[0])
	r.queue = r.queue[1:]
	if others := r.candidatesAt(k.ip); len(others) > 1 {
		r.remove(others[1])
	}
	inRace, leave := context.WithCancel(ctx)
	k.leave = leave
	r.running = append(r.running, k)
	return r.link.Go(func() { r.runCandidate(inRace, k) })
}

// runCandidate is the goroutine of k. It gives k to the race with its outcome, or discards it if
// inRace has ended.
func (r *dialRace) runCandidate(inRace context.Context, k *candidate) {
	k.err = k.greet(inRace, r.clientOpt)
	if inRace.Err() != nil {
		k.discard()
		return
	}
	if taken := offer(inRace, r.ended, k); !taken {
		k.discard()
	}
}

// remove takes k out of the race.
func (r *dialRace) remove(k *candidate) {
	k.leave()
	r.running = slices.DeleteFunc(r.running, func(other *candidate) bool { return other == k })
}

// fail notes k's error, and takes k out of the race. Any older candidate at its address goes too,
// since k has the later news of that address.
func (r *dialRace) fail(k *candidate) {
	r.remove(k)
	r.firstFailure = cmp.Or(r.firstFailure, k.err)
	netErr, isNetError := errors.AsType[net.Error](k.err)
	timedOut := isNetError && netErr.Timeout()
	if k.accepted.Load() || timedOut {
		r.tellingFailure = cmp.Or(r.tellingFailure, k.err)
	}
	for _, other := range r.candidatesAt(k.ip) {
		if other.waited > k.waited {
			r.remove(other)
		}
	}
}
