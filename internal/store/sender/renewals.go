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
	flight     flight // whose entries stand in for theirs
	renewals   []*renewal
	unanswered atomic.Int64
	cancel     context.CancelFunc // ends the pipeline
	landed     chan struct{}      // closed when that has ended
}

// A renewal passes on whichever comes first: its reply, or the end of the wait for that.
type renewal struct {
	group    *renewalGroup
	entry    *entry
	req      store.Request // a copy, since the lock uses its own again once it has an answer
	deadline time.Time     // of its hold
	answered atomic.Bool
}

// sendRenewals takes those renewals out of f whose holds outlast a Timeout, and sends them. It
// returns nil if there are none.
func (f *flight) sendRenewals() *renewalGroup {
	s := f.sender
	isLong := func(e *entry) bool {
		return e.req != nil && e.req.Op == store.Renew && e.submitted+e.req.Valid > f.sent.Sub(s.epoch)+s.timeout
	}
	if !slices.ContainsFunc(f.entries, isLong) {
		return nil
	}
	g := &renewalGroup{landed: make(chan struct{})}
	g.flight = flight{sender: s, confirm: f.confirm, codec: f.codec, sent: f.sent}
	var last time.Time
	for _, e := range f.entries {
		if isLong(e) {
			r := &renewal{group: g, entry: e, req: *e.req, deadline: s.epoch.Add(e.submitted + e.req.Valid)}
			g.renewals = append(g.renewals, r)
			g.flight.entries = append(g.flight.entries, &entry{req: &r.req, to: r, submitted: e.submitted})
			if r.deadline.After(last) {
				last = r.deadline
			}
		}
	}
	f.entries = slices.DeleteFunc(f.entries, isLong)
	g.unanswered.Store(int64(len(g.renewals)))
	ctx, cancel := context.WithDeadline(s.link.Context(), last)
	g.cancel = cancel
	if !s.link.Go(func() { g.fly(ctx) }) {
		g.fly(ctx) // which fails at once
	}
	return g
}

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

// await returns the fault of the renewals, if any. When ctx ends first, it leaves each to wait
// for as long as its hold lasts and wants it.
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
	if r.answered.Swap(true) {
		return
	}
	r.entry.to.Receive(reply, err)
	if r.group.unanswered.Add(-1) == 0 {
		r.group.cancel()
	}
}
