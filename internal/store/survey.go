package store

import (
	"context"
	"time"
)

// survey calls f on every server, and gathers the answers of all that are not stalled.
func (q *Quorum) survey(ctx context.Context, f func(context.Context, *member) (Status, error)) (*poll[Status], error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newPoll[Status](q)
	for _, m := range q.members {
		m.query(func() (Status, error) { return f(ctx, m) }, p.ballot(m))
	}
	return p, p.await(ctx, func() bool { return false })
}

// Status implements Store. A lock counts as locked unless a majority is free.
func (q *Quorum) Status(ctx context.Context, key string) (Status, error) {
	p, err := q.survey(ctx, func(ctx context.Context, m *member) (Status, error) { return m.Status(ctx, key) })
	if err != nil {
		return Status{}, err
	}
	var status Status
	ttls := make([]time.Duration, len(p.answers))
	for i, v := range p.answers {
		ttls[i] = v.value.TTL
		status.Waiting = max(status.Waiting, v.value.Waiting)
	}
	if free := p.where(func(s Status) bool { return !s.Locked }); len(free) < q.majority() {
		status.Locked, status.Owner, status.TTL = true, commonest(p).Owner, q.untilMajority(ttls)
	}
	return status, nil
}

// commonest returns a status of the owner that most servers name, if any does.
func commonest(p *poll[Status]) (status Status) {
	most := 0
	for _, v := range p.answers {
		if n := len(p.where(func(s Status) bool { return s.Locked && s.Owner == v.value.Owner })); n > most {
			status, most = v.value, n
		}
	}
	return status
}

// ForceUnlock implements Store. It looks everywhere before it removes anything,
// or the first removal could let in a new holder for the last to remove.
func (q *Quorum) ForceUnlock(ctx context.Context, key string) (Status, error) {
	seen, err := q.survey(ctx, func(ctx context.Context, m *member) (Status, error) { return m.Status(ctx, key) })
	if err != nil {
		return Status{}, err
	}
	p, err := q.survey(ctx, func(ctx context.Context, m *member) (Status, error) {
		for _, v := range seen.answers {
			if v.from == m {
				return m.remove(ctx, key, v.value)
			}
		}
		return Status{}, errStalled
	})
	if err != nil {
		return Status{}, err
	}
	return commonest(p), nil
}

// Ping implements Store. It succeeds if a majority answers.
func (q *Quorum) Ping(ctx context.Context) error {
	_, err := q.survey(ctx, func(ctx context.Context, m *member) (Status, error) { return Status{}, m.Ping(ctx) })
	return err
}
