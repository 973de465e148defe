package sender

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/actorlock/actorlock/internal/store"
	"github.com/actorlock/actorlock/internal/store/link"
)

// A renewal's reply counts until its hold's deadline. If it were given up at Timeout, as other
// calls are, a server or a process that is always later than that could keep no hold.
//
// So a flight's renewals have a pipeline and a goroutine of their own. The flight still lands at
// Timeout, and leaves them in the air. They are few, since a lock has one request at a time.

// A renewalGroup is the renewals that have left with one flight.
type renewalGroup struct {
	flight     flight             // sends them. Its entries are copies, whose Receivers are the renewals.
	renewals   []*renewal         // never changes once they have been sent
	unanswered atomic.Int64       // how many of them have had no answer. At 0 the pipeline is ended.
	cancel     context.CancelFunc // ends the pipeline
	landed     chan struct{}      // is closed when the pipeline has ended
}

// A renewal gives its lock whichever comes first: the reply, or the end of the wait for that.
type renewal struct {
	group    *renewalGroup
	entry    *entry        // as it was submitted, with the lock's Receiver
	req      store.Request // a copy, since the lock uses its own again once it has an answer
	deadline time.Time     // when its hold ends, and a reply is of no more use
	answered atomic.Bool   // is set by whichever came first
}

// sendRenewals takes those renewals out of f whose holds outlast a Timeout, and sends them. It
// returns nil if there are none.
func (f *flight) sendRenewals() *renewalGroup {
	if !slices.ContainsFunc(f.entries, f.outlastsTimeout) {
		return nil
	}
	s := f.sender
	g := &renewalGroup{
		flight: flight{sender: s, confirm: f.confirm, codec: f.codec, sent: f.sent},
		landed: make(chan struct{}),
	}
	var lastDeadline time.Time
	for _, e := range f.entries {
		if !f.outlastsTimeout(e) {
			continue
		}
		r := &renewal{group: g, entry: e, req: *e.req, deadline: s.epoch.Add(e.submitted + e.req.Valid)}
		g.renewals = append(g.renewals, r)
		g.flight.entries = append(g.flight.entries, &entry{req: &r.req, to: r, submitted: e.submitted})
		if r.deadline.After(lastDeadline) {
			lastDeadline = r.deadline
		}
	}
	f.entries = slices.DeleteFunc(f.entries, f.outlastsTimeout)
	g.unanswered.Store(int64(len(g.renewals)))

	ctx, cancel := context.WithDeadline(s.link.Context(), lastDeadline)
	g.cancel = cancel
	started := s.link.Go(func() { g.fly(ctx) })
	if !started {
		g.fly(ctx) // the link is closed, so this fails at once
	}
	return g
}

// outlastsTimeout reports whether e is a renewal whose hold will still be valid when f times out.
func (f *flight) outlastsTimeout(e *entry) bool {
	if e.req == nil || e.req.Op != store.Renew {
		return false
	}
	holdEnds := e.submitted + e.req.Valid
	flightEnds := f.sent.Sub(f.sender.epoch) + f.sender.timeout
	return holdEnds > flightEnds
}

// fly sends the renewals, and once each has had its answer, stops the timers that await has set.
func (g *renewalGroup) fly(ctx context.Context) {
	g.flight.send(ctx)
	close(g.landed)
	s := g.flight.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range g.renewals {
		if r.entry.giveUp != nil {
			r.entry.giveUp.Stop()
		}
	}
}

// await waits for the renewals to land, and returns their fault, if any. If ctx ends first, it
// returns that as the fault. Each renewal then waits on, until its hold ends or it is recalled.
func (g *renewalGroup) await(ctx context.Context) (fault error) {
	select {
	case <-g.landed:
		return g.flight.fault
	case <-ctx.Done():
	}
	silence := link.Classify(ctx.Err())
	s := g.flight.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range g.renewals {
		if r.answered.Load() {
			continue
		}
		wait := time.Until(r.deadline)
		if r.entry.unwanted {
			wait = 0
		}
		r.entry.giveUp = time.AfterFunc(wait, func() { r.Receive(store.Reply{}, silence) })
	}
	return silence
}

// Receive implements store.Receiver.
func (r *renewal) Receive(reply store.Reply, err error) {
	already := r.answered.Swap(true)
	if already {
		return
	}
	r.entry.to.Receive(reply, err)
	unanswered := r.group.unanswered.Add(-1)
	if unanswered == 0 {
		r.group.cancel()
	}
}
