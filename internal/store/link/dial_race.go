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

// A race is one dial. It tries a host's IP addresses side by side, and the first at which Redis
// speaks is used. To have accepted the connection is not enough: the kernel does that for a
// server or a proxy that hangs.
//
// An address that stays silent has two candidates. The first goes on, since a slow server will
// answer that one soonest. The second is replaced from time to time, and finds a server that is back.
type dialRace struct {
	dialer
	conn     *Conn
	opt      rueidis.ClientOption // for each candidate
	period   time.Duration        // between two look-ups
	expected string               // the address that answered the latest time, or ""

	queue   []string     // the addresses to try next
	running []*candidate // oldest first
	ended   chan *candidate

	failure error // the first
	// A bad certificate or silence at one address says more than that nothing listens at
	// another. Redlock would take the latter for a server that is down, and has no holder.
	telling error
}

// dial gives c a connection to its address, within limit.
func (d dialer) dial(c *Conn, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	r := &dialRace{dialer: d, conn: c, opt: d.optionsFor(c.addr, limit), expected: c.ip, ended: make(chan *candidate)}
	r.period = min(lookUpEvery, d.opt.Dialer.Timeout)
	c.resp2 = r.opt.AlwaysRESP2
	ips, err := d.resolve(ctx, c.addr)
	if err != nil {
		return err
	}
	return r.run(ctx, ips)
}

func (r *dialRace) run(ctx context.Context, ips []string) error {
	lookUps := make(chan []string)
	r.link.Go(func() { r.keepResolving(ctx, ips, lookUps) })
	r.plan(ips)
	for len(r.queue) > 0 || len(r.running) > 0 {
		var next <-chan time.Time
		if len(r.queue) > 0 && !r.awaitsExpected() {
			if !r.start(ctx) {
				return errClosed
			}
			next = time.After(askNextAfter)
		}
		select {
		case k := <-r.ended:
			if k.err == nil || errorReply(k.err) != "" {
				return k.adopt() // a refusal is an answer, or each address would count a failed login
			}
			r.fail(k)
		case ips := <-lookUps:
			for _, k := range r.running {
				k.waited += r.period
			}
			r.plan(ips)
		case <-next:
		case <-ctx.Done():
			return cmp.Or(r.telling, ctx.Err())
		}
	}
	return cmp.Or(r.telling, r.failure, rueidis.ErrNoAddr)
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

// plan queues those of ips that have no candidate, or whose latest is overdue.
func (r *dialRace) plan(ips []string) {
	if !slices.Contains(ips, r.expected) {
		r.expected = ""
	}
	r.queue = nil
	for _, ip := range ips {
		switch at := r.at(ip); {
		case len(at) > 0 && at[len(at)-1].waited < r.allowance(at[0], at[len(at)-1]):
		case ip == r.expected:
			r.queue = slices.Insert(r.queue, 0, ip)
		default:
			r.queue = append(r.queue, ip)
		}
	}
}

// allowance returns how long the latest candidate at an address is waited for before another
// is started. That is longer where another would cost the server a handshake, and longest once
// the server has done one.
func (r *dialRace) allowance(first, latest *candidate) time.Duration {
	timeout := r.dialer.opt.Dialer.Timeout
	switch {
	case first.handshakeDone.Load() || latest.handshakeDone.Load():
		return 4 * timeout
	case latest.handshakeBegun.Load():
		return 2 * timeout
	}
	return timeout
}

// awaitsExpected reports whether the other addresses must wait for a handshake at the one
// that answered the latest time. They may well lead to the same server, which is then busy.
func (r *dialRace) awaitsExpected() bool {
	at := r.at(r.expected)
	return r.expected != "" && len(at) > 0 && at[0].handshakeBegun.Load() && at[0].waited < 2*r.dialer.opt.Dialer.Timeout
}

// at returns the candidates at an address, oldest first.
func (r *dialRace) at(ip string) []*candidate {
	return slices.DeleteFunc(slices.Clone(r.running), func(k *candidate) bool { return k.ip != ip })
}

// start tries the next address of the queue, and reports false if the link has closed.
func (r *dialRace) start(ctx context.Context) bool {
	k := newCandidate(r.conn, r.dialer, r.conn.addr, r.queue[0])
	r.queue = r.queue[1:]
	if at := r.at(k.ip); len(at) > 1 {
		r.remove(at[1])
	}
	ctx, k.leave = context.WithCancel(ctx)
	r.running = append(r.running, k)
	return r.link.Go(func() {
		k.err = k.greet(ctx, r.opt)
		if ctx.Err() != nil || !offer(ctx, r.ended, k) {
			k.discard()
		}
	})
}

func (r *dialRace) remove(k *candidate) {
	k.leave()
	r.running = slices.DeleteFunc(r.running, func(other *candidate) bool { return other == k })
}

// fail takes k out of the race, with any older candidate at its address, of which k has later news.
func (r *dialRace) fail(k *candidate) {
	r.remove(k)
	r.failure = cmp.Or(r.failure, k.err)
	netErr, isNetError := errors.AsType[net.Error](k.err)
	if k.accepted.Load() || (isNetError && netErr.Timeout()) {
		r.telling = cmp.Or(r.telling, k.err)
	}
	for _, other := range r.at(k.ip) {
		if other.waited > k.waited {
			r.remove(other)
		}
	}
}
