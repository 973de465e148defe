package link

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
)

// A pacer does work, such as a dial, that many callers may need at once. They share one round
// of it, which goes on if they leave: so a dial gets all of its time, and not what one call had
// left. There is one round at a time, and rounds are a pause apart.
type pacer struct {
	// These never change.

	// link provides the goroutine, and ends any pause at Close.
	link *Link
	// work is what a round does.
	work func() error
	// needless, if it is set, says that a round may succeed at once with no work. That serves a
	// caller who came just as the round before it ended.
	needless func() bool
	// pause is the least time from the end of a round to the work of the next.
	pause time.Duration
	// dialPolicy, if it is set, may make the pause longer. The work tells it how each dial has ended.
	dialPolicy *dialPolicy

	// mu guards the fields below it.
	mu sync.Mutex
	// done is closed when the round that is due or under way has ended. It is nil if there is none.
	done chan struct{}
	// workingSince is when the round under way began its work. It is zero if no round is working.
	workingSince time.Time
	// nextAt is the earliest time for the next round's work. Only a round writes it, so the next
	// round may read it without mu.
	nextAt time.Time
	// lastErr is the error of the latest round that has ended. It is nil if that succeeded, or none has ended.
	lastErr error
	// lastBegan is when that round began its work, or when it began if it did none.
	lastBegan time.Time
}

// start starts a round if there is none. It returns the round's done, or nil if the link is closed.
func (p *pacer) start() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done != nil {
		return p.done
	}
	if started := p.link.Go(p.runRound); started {
		p.done = make(chan struct{})
	}
	return p.done
}

// runRound is the goroutine of one round.
func (p *pacer) runRound() {
	began, err := p.pauseAndWork()

	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.done)
	p.done = nil
	p.lastErr = err
	p.lastBegan = began
	p.workingSince = time.Time{}
	p.nextAt = time.Now().Add(p.pause)
}

// pauseAndWork returns when the work began, and what came of it.
func (p *pacer) pauseAndWork() (began time.Time, err error) {
	began = time.Now()
	if p.needless != nil && p.needless() {
		return began, nil
	}
	if open := p.sitOutPause(); !open {
		return began, errClosed
	}
	began = p.noteWorking()
	return began, p.work()
}

// sitOutPause waits until the work may begin, and reports false if the link has closed.
func (p *pacer) sitOutPause() (open bool) {
	open = Sleep(p.link.ctx, time.Until(p.nextAt))
	for open && p.dialPolicy != nil {
		pause := p.dialPolicy.pause(time.Now())
		if pause <= 0 {
			break
		}
		open = Sleep(p.link.ctx, min(pause, dialPause/2)) // in short steps, since hurry may cut the pause
	}
	return open
}

// noteWorking notes that the work begins, and returns the time.
func (p *pacer) noteWorking() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workingSince = time.Now()
	return p.workingSince
}

// doForCall is do for a caller that may have a deadline. Such a caller would rather have the
// latest error than sit out a long pause. The pacer must have a dialPolicy.
func (p *pacer) doForCall(ctx context.Context) error {
	if _, hasDeadline := ctx.Deadline(); hasDeadline {
		if err := p.dialPolicy.standingError(time.Now()); err != nil {
			return unsent(err)
		}
	}
	return p.do(ctx)
}

// do starts or joins a round, and waits for it.
//
// A lasting error counts only if its round began after the caller came. Otherwise:
//  1. A dial reads the password, and then the password is changed.
//  2. A call comes, and joins that dial.
//  3. The call fails for good, though a dial of its own would have worked.
func (p *pacer) do(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		// Stop just short of a whole Timeout, so that the caller is still listening for the reason.
		timeLimit := max(time.Until(deadline), p.link.Timeout) - p.link.Timeout/20
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLimit)
		defer cancel()
	}
	came := time.Now()
	for {
		done := p.start()
		if done == nil {
			return errClosed
		}
		select {
		case <-done:
		case <-ctx.Done():
			return p.whyUnfinished(ctx.Err())
		}
		began, err := p.lastRound()
		mayBeOutdated := err != nil && errs.Lasting(err) && began.Before(came)
		if !mayBeOutdated {
			return err
		}
	}
}

// lastRound returns when the latest round that has ended began, and its error.
func (p *pacer) lastRound() (began time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastBegan, unsent(p.lastErr)
}

// whyUnfinished returns the error for a caller whose context has ended with ctxErr. The last round's
// error says more than "no reply" does, until the round under way has worked for a Timeout itself.
func (p *pacer) whyUnfinished(ctxErr error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.workingSince.IsZero() && time.Since(p.workingSince) > p.link.Timeout {
		return unsent(ctxErr)
	}
	return unsent(cmp.Or(p.lastErr, ctxErr))
}

// Sleep waits for d, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
