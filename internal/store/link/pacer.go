package link

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A pacer does work, such as a dial, that many callers may need at once. They share
// one run of it, which goes on if they leave: so a dial gets all of its time, and not
// what one call had left. Runs are a pause apart.
type pacer struct {
	link     *Link
	work     func() error
	needless func() bool   // if set, whether the work is needless, as for a caller that came just as a run ended
	pause    time.Duration // after each run
	// dialPolicy, if it is set, may make the pause longer. The work tells it how each dial has ended.
	dialPolicy *dialPolicy

	mu    sync.Mutex
	done  chan struct{} // closed when the run that is due or under way has ended; nil if there is none
	next  time.Time     // the earliest start of another run
	err   error         // of the last run
	began time.Time     // when that started its work
	since time.Time     // when the run under way started its work; zero if it has not
}

// start starts a run if there is none. It returns the run's done, or nil if the link is closed.
func (p *pacer) start() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil && p.link.Go(p.run) {
		p.done = make(chan struct{})
	}
	return p.done
}

func (p *pacer) run() {
	var err error
	began := time.Now()
	if p.needless == nil || !p.needless() {
		err = errClosed
		if p.sitOutPause() {
			began = p.begin()
			err = p.work()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.done)
	p.done = nil
	p.err = err
	p.began = began
	p.since = time.Time{}
	p.next = time.Now().Add(p.pause)
}

// sitOutPause reports false if the link has closed.
func (p *pacer) sitOutPause() bool {
	open := Sleep(p.link.ctx, time.Until(p.next))
	for open && p.dialPolicy != nil {
		pause := p.dialPolicy.pause(time.Now())
		if pause <= 0 {
			break
		}
		open = Sleep(p.link.ctx, min(pause, dialPause/2)) // it may be hurried
	}
	return open
}

func (p *pacer) begin() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since = time.Now()
	return p.since
}

// ask is do for a call, which would rather have the latest error than sit out a long pause.
func (p *pacer) doForCall(ctx context.Context) error {
	if _, isCall := ctx.Deadline(); isCall {
		if err := p.dialPolicy.standingError(time.Now()); err != nil {
			return unsent(err)
		}
	}
	return p.do(ctx)
}

// do starts or joins a run, and waits for it. If time runs out first, the last
// run's error says more than "no reply" does, until this one has had a Timeout itself.
// So do stops just short of a whole Timeout, while its caller is still listening.
//
// A lasting error counts only if its run began after the caller came. Otherwise:
//  1. A dial reads the password, and then the password is changed.
//  2. A call comes, and joins that dial.
//  3. The call fails for good, though a dial of its own would have worked.
func (p *pacer) do(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		whole := p.link.Timeout
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), whole)-whole/20)
		defer cancel()
	}
	for came, done := time.Now(), p.start(); done != nil; done = p.start() {
		var late error
		select {
		case <-done:
		case <-ctx.Done():
			late = ctx.Err()
		}
		p.mu.Lock()
		err, stale := unsent(cmp.Or(p.err, late)), p.began.Before(came)
		if late != nil && !p.since.IsZero() && time.Since(p.since) > p.link.Timeout {
			err = unsent(late)
		}
		p.mu.Unlock()
		if err == nil || late != nil || !stale || !errs.Lasting(err) {
			return err
		}
	}
	return errClosed
}

// Sleep waits for d, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
