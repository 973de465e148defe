package link

import (
	"context"
	"slices"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// admit returns the connection of a's node, and those of names that may be sent there now. It
// gives the others their results.
//
// The decision needs the connection, since only that shows whether the server has restarted.
func (b *Batch) admit(ctx context.Context, a attempt, names []int) (admitted []int, shared *Conn, err error) {
	shared, err = b.connection(ctx, a.node.use(), names)
	if err != nil {
		return nil, nil, err
	}
	m := a.node.primaryRecord()
	a.node.recordConnection(m, shared)
	if a.node.session.Cluster && b.has(names, trust.Lock) {
		m.awaitServing(ctx, shared, b.Keys[names[0]])
	}
	l := a.node.session.link
	if l.admissionError(m, trust.Lock) == nil {
		return names, shared, nil
	}
	return b.reject(a, names, func(need trust.Need) error { return l.admissionError(m, need) }), shared, nil
}

// connection returns the node's shared connection. What keeps or frees a lock is sent even
// while that is quiet, since the server may only be slow.
func (b *Batch) connection(ctx context.Context, n *Node, names []int) (*Conn, error) {
	conn := n.shared.Load()
	if conn.quietSpell() != nil && conn.alive() && b.has(names, trust.Renewal, trust.UrgentRenewal, trust.Release) {
		n.replacing.start()
		return conn, nil
	}
	return n.Conn(ctx)
}

// refusal returns why a call may not be sent to a primary now, or nil.
func (l *Link) admissionError(m *primaryRecord, need trust.Need) error {
	m.mu.Lock()
	now := time.Now()
	err := m.primary.Admit(now, need)
	if need == trust.Renewal && m.pausedLocked(now) {
		need = trust.UrgentRenewal // it is a check, and must be answered before a rival's pause ends
	}
	m.mu.Unlock()
	if l.sentinels != nil {
		if err := l.sentinels.admit(need); err != nil {
			return err
		}
	}
	if l.Redlock && errs.HeldBack(err) > 0 {
		return nil // the other servers remember for this one
	}
	return err
}

// reject gives their results to those of names that refusal has an error for, and returns the rest.
func (b *Batch) reject(a attempt, names []int, errorFor func(trust.Need) error) (admitted []int) {
	var byNeed [trust.Needs][]int
	for _, name := range names {
		need := b.need(name)
		byNeed[need] = append(byNeed[need], name)
	}
	for need, some := range byNeed {
		if len(some) == 0 {
			continue
		}
		if err := errorFor(trust.Need(need)); err != nil {
			b.fail(a, some, err)
		} else {
			admitted = append(admitted, some...)
		}
	}
	return admitted
}

func (b *Batch) need(name int) trust.Need {
	if b.Need == nil {
		return trust.Read
	}
	return b.Need(name)
}

// has reports whether any of names has one of the needs.
func (b *Batch) has(names []int, needs ...trust.Need) bool {
	return slices.ContainsFunc(names, func(name int) bool { return slices.Contains(needs, b.need(name)) })
}

// fail gives names an error that came before this attempt sent them.
func (b *Batch) fail(a attempt, names []int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Receive(names, Result{Err: errs.WithUnsent(err, !a.resent), Resent: a.resent})
}
