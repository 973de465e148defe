package link

import (
	"context"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// admit returns the shared connection of a's node, and those of names that may be sent there now.
// It gives the others their results.
//
// The decision needs the connection, since only that shows whether the server has restarted.
func (b *Batch) admit(ctx context.Context, a attempt, names []int) (admitted []int, shared *Conn, err error) {
	a.node.markUsed()
	shared, err = b.connection(ctx, a.node, names)
	if err != nil {
		return nil, nil, err
	}
	record := a.node.primaryRecord()
	a.node.recordConnection(record, shared)
	if a.node.session.Cluster && b.has(names, trust.Lock) {
		record.probeIfStarting(ctx, shared, b.Keys[names[0]])
	}
	// If a new lock may be sent, anything may.
	if err := a.node.session.link.admissionError(record, trust.Lock); err == nil {
		return names, shared, nil
	}
	return b.admitByNeed(a, record, names), shared, nil
}

// connection returns the node's shared connection. What keeps or frees a lock is sent even
// while that is quiet, since the server may only be slow.
func (b *Batch) connection(ctx context.Context, n *Node, names []int) (*Conn, error) {
	conn := n.shared.Load()
	quiet := conn.quietSpell() != nil && conn.alive()
	if quiet && b.has(names, trust.Renewal, trust.UrgentRenewal, trust.Release) {
		n.replacing.start()
		return conn, nil
	}
	return n.Conn(ctx)
}

// admitByNeed returns those of names whose need may be sent now. It gives the others the error
// that holds them back or rejects them.
func (b *Batch) admitByNeed(a attempt, record *primaryRecord, names []int) (admitted []int) {
	var byNeed [trust.Needs][]int
	for _, name := range names {
		need := b.need(name)
		byNeed[need] = append(byNeed[need], name)
	}
	for need, some := range byNeed {
		if len(some) == 0 {
			continue
		}
		if err := a.node.session.link.admissionError(record, trust.Need(need)); err != nil {
			b.fail(a, some, err)
		} else {
			admitted = append(admitted, some...)
		}
	}
	return admitted
}

// admissionError returns why a call may not be sent to a primary now, or nil. The call is held back
// if the error has HeldBack, and is rejected otherwise. [trust.Primary.Admit] and
// [trust.Sentinels.Admit] decide.
func (l *Link) admissionError(record *primaryRecord, need trust.Need) error {
	record.mu.Lock()
	now := time.Now()
	err := record.primary.Admit(now, need)
	if need == trust.Renewal {
		// During the pause a renewal is a check that the key is still there, and must be answered
		// before a rival's pause ends.
		if paused := record.pausedLocked(now); paused {
			need = trust.UrgentRenewal
		}
	}
	record.mu.Unlock()

	if l.sentinels != nil {
		if err := l.sentinels.admit(need); err != nil {
			return err
		}
	}
	if l.Redlock && errs.HeldBack(err) > 0 {
		return nil // the other servers remember the locks that this one may have forgotten
	}
	return err
}
