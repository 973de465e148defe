package link

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// dialPause spaces the dials of a server that cannot be reached, or keeps dropping
// its connections, however many callers need it.
const dialPause = 200 * time.Millisecond

// A pacer does work, such as a dial, that many callers may need at once. They share
// one run of it, which goes on if they leave: so a dial gets all of its time, and not
// what one call had left. Runs are a pause apart.
type pacer struct {
	link  *Link
	work  func() error
	pause time.Duration
	eager bool // only a failure is followed by the pause

	mu      sync.Mutex
	current *run
	next    time.Time // the earliest start of another run
	err     error     // of the last run
}

type run struct {
	done chan struct{}
	err  error
}

// start returns the run that is due or under way, and starts one if there is none.
func (p *pacer) start() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		return p.current
	}
	r, rest := &run{done: make(chan struct{}), err: errClosed}, time.Until(p.next)
	started := p.link.running.start(func() {
		defer close(r.done)
		if sleep(p.link.ctx, rest) {
			r.err = p.work()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.current, p.err = nil, r.err; r.err != nil || !p.eager {
			p.next = time.Now().Add(p.pause)
		}
	})
	if started {
		p.current = r
	} else {
		close(r.done)
	}
	return r
}

// do starts or joins a run, and waits for it. If time runs out first, the last
// run's error says more than "no reply" does. So do stops just short of a whole
// Timeout, while its caller is still listening.
func (p *pacer) do(ctx context.Context) error {
	r := p.start()
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		whole := p.link.cfg.Timeout
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), whole)-whole/20)
		defer cancel()
	}
	select {
	case <-r.done:
		return unsent(r.err)
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return unsent(cmp.Or(p.err, ctx.Err()))
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
