package store

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Quorum is a Store on a majority of independent servers: Redlock. It asks
// them all at once, and answers as soon as the rest cannot matter.
type Quorum struct {
	members []*member
	twins   twins
}

func (q *Quorum) majority() int { return len(q.members)/2 + 1 }

// spare is how many servers a majority can do without.
func (q *Quorum) spare() int { return len(q.members) - q.majority() }

func held(r Reply) bool     { return r.Held }
func notHeld(r Reply) bool  { return !r.Held }
func wasFound(r Reply) bool { return r.Found }
func notFound(r Reply) bool { return !r.Found }

// Do implements Store.
func (q *Quorum) Do(ctx context.Context, req Request) (Reply, error) {
	switch req.Op {
	case Acquire:
		return q.acquire(ctx, req)
	case Renew:
		return q.renew(ctx, req)
	default:
		p := q.ask(req)
		// A mixed majority does not yet tell a release from a loss.
		err := p.await(ctx, func() bool { return len(p.where(wasFound)) >= q.majority() || !q.found(p) })
		return Reply{Found: q.found(p)}, err
	}
}

func (q *Quorum) ask(req Request) *poll[Reply] {
	p := newPoll[Reply](q)
	for _, m := range q.members {
		m.submit(&job{req, p.ballot(m)})
	}
	return p
}

// vote asks for req, and waits until it is known whether a majority holds the key.
func (q *Quorum) vote(ctx context.Context, req Request) (p *poll[Reply], won bool, err error) {
	p = q.ask(req)
	p.patient = req.Op != Acquire // a holder has more to lose than time
	err = p.await(ctx, func() bool {
		return len(p.where(held)) >= q.majority() || len(p.where(notHeld))+len(p.faults) > q.spare()
	})
	return p, err == nil && len(p.where(held)) >= q.majority(), err
}

// found reports false only if the process is known not to have held a majority.
func (q *Quorum) found(p *poll[Reply]) bool { return len(p.where(notFound)) <= q.spare() }

func (q *Quorum) acquire(ctx context.Context, req Request) (Reply, error) {
	p, won, err := q.vote(ctx, req)
	undo := Request{Op: Release, Key: req.Key, Serial: req.Serial}
	if won {
		reply := Reply{Held: true, Found: q.found(p), Thin: true}
		if req.Tokens > 0 {
			reply.FirstToken, reply.LastToken, err = q.agreeOnTokens(ctx, req, p)
		}
		if err == nil {
			return reply, nil
		}
	}
	if err != nil {
		q.undo(ctx, undo, p, true)
		return Reply{}, err
	}

	reply := q.refusal(p)
	reply.Ticket = max(reply.Ticket, req.Ticket)
	undo.Ticket, undo.Patience = reply.Ticket, req.Patience
	// Servers that each chose a ticket may disagree on the order, and would
	// split the vote for ever. So all are told the one that stands.
	q.undo(ctx, undo, p, reply.Ticket != req.Ticket)
	return reply, nil
}

func (q *Quorum) refusal(p *poll[Reply]) Reply {
	reply := Reply{Found: q.found(p)}
	waits := make([]time.Duration, len(p.answers))
	for i, v := range p.answers {
		waits[i] = v.value.Wait
		reply.Ticket = max(reply.Ticket, v.value.Ticket)
		reply.Foreign = reply.Foreign || v.value.Foreign
		reply.Split = reply.Split || v.value.Held
	}
	reply.Wait = q.untilMajority(waits)
	return reply
}

// untilMajority returns when a majority of the waits will be over.
func (q *Quorum) untilMajority(waits []time.Duration) time.Duration {
	slices.Sort(waits)
	return waits[q.majority()-1]
}

// undo sends req to every server that granted or still may, or else to all. It
// waits for those that did grant, so that a failed attempt blocks nobody.
func (q *Quorum) undo(ctx context.Context, req Request, p *poll[Reply], all bool) {
	granted, refused := p.where(held), p.where(notHeld)
	done := make(chan struct{}, len(granted))
	for _, m := range q.members {
		switch {
		case has(granted, m):
			m.submit(&job{req, func(Reply, error) { done <- struct{}{} }})
		case all || !has(refused, m):
			m.submit(&job{req, ignore})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stallAfter)
	defer cancel()
	for range granted {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// agreeOnTokens picks the highest block, and writes its end to a majority that
// still holds the key. Any later majority shares a server with that one, and so
// starts above it.
func (q *Quorum) agreeOnTokens(ctx context.Context, req Request, grants *poll[Reply]) (first, last int64, err error) {
	for _, v := range grants.answers {
		first, last = max(first, v.value.FirstToken), max(last, v.value.LastToken)
	}
	p, won, err := q.vote(ctx, Request{Op: fence, Key: req.Key, Serial: req.Serial, Tokens: last})
	if !won && err == nil {
		err = p.shortfall()
	}
	return first, last, err
}

func (q *Quorum) renew(ctx context.Context, req Request) (Reply, error) {
	p, won, err := q.vote(ctx, req)
	switch {
	case won:
		// Only now is it known that nobody else can have had the lock, so that
		// the key may go back on a server that restarted empty.
		req.Op = restore
		confirmed := p.where(held)
		for _, m := range q.members {
			if !has(confirmed, m) {
				m.submit(&job{req, ignore})
			}
		}
		return Reply{Held: true}, nil
	case len(p.where(notHeld)) > q.spare():
		return Reply{}, nil
	case err == nil:
		err = p.shortfall() // the silent servers may yet make a majority
	}
	return Reply{}, err
}

// Watch implements Store.
func (q *Quorum) Watch(key string, channel Channel, wake func()) (stop func()) {
	stops := make([]func(), len(q.members))
	for i, m := range q.members {
		stops[i] = m.Watch(key, channel, wake)
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Close implements Store.
func (q *Quorum) Close() {
	var closing sync.WaitGroup
	for _, m := range q.members {
		closing.Go(m.close)
	}
	closing.Wait()
}
