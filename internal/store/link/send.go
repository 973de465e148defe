package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// usualCalls is how many calls a pipeline may have before its lists of them leave the stack.
const usualCalls = 8

// followUps has the names that are still to be sent after an attempt, by how to send them.
type followUps map[attempt][]int

func (f followUps) add(a attempt, names ...int) { f[a] = append(f[a], names...) }

// Send returns when each name of b has had its result. Only the sender calls it.
func (l *Link) Send(ctx context.Context, b *Batch) {
	if len(b.Keys) > 0 {
		l.send(ctx, b, attempt{}, b.number())
	}
}

// send makes attempt a and all that follow from it, and returns when each of names has had its result.
func (l *Link) send(ctx context.Context, b *Batch, a attempt, names []int) {
	more := followUps{}
	notSent, err := l.try(ctx, b, a, names, more)
	if errors.Is(err, errNodeGone) && !a.redialed {
		more[a.redial()] = notSent
	} else if err != nil {
		b.fail(a, notSent, err)
	}
	if len(more) == 0 {
		return
	}
	// They are sent side by side, so that a frozen primary holds up no other.
	var all sync.WaitGroup
	for next, some := range more {
		all.Go(func() { l.send(ctx, b, next, some) })
	}
	all.Wait()
}

// try sends names in one pipeline. It gives them their results, but for those that it adds to
// more. An error means that it has sent nothing, and comes with the names that it is for.
func (l *Link) try(ctx context.Context, b *Batch, a attempt, names []int, more followUps) (notSent []int, err error) {
	firstKey := b.Keys[names[0]]
	if l.warnedAddr.Load() != nil && b.has(names, trust.UrgentRenewal) {
		l.hurry(firstKey)
	}

	// Find the node.
	lent, isLent := l.source.(lentSource)
	if a.moved {
		if isLent {
			lent.introduce(ctx, a.node, firstKey)
		}
		a.node = a.node.session.followMove(ctx, a.node)
		a.moved = false
	}
	if a.node == nil {
		a.node, err = l.Primary(ctx, firstKey)
		if err != nil {
			return names, err
		}
		if b.spansPrimaries(a.node, names) {
			b.splitByPrimary(a, names, more)
			return nil, nil
		}
	}
	if isLent && a.node.session.Cluster && !a.node.connected() {
		lent.introduce(ctx, a.node, firstKey)
	}

	// Get a connection, and leave out the names that may not be sent on it now. The connection
	// has already proved that it leads to a server of ours: see Node.accept.
	admitted, conn, err := b.admit(ctx, a, names)
	if err != nil {
		return names, err
	}
	if len(admitted) == 0 {
		return nil, nil
	}
	if b.Wrote != nil {
		conn, err = a.node.connForWait(ctx, conn, b.onlyRenews(admitted))
		if err != nil {
			return admitted, err
		}
	}

	l.sendOn(ctx, conn, b, a, admitted, more)
	return nil, nil
}

// spansPrimaries reports whether any of names is served by another node than the first one's, which is given.
func (b *Batch) spansPrimaries(first *Node, names []int) bool {
	s := first.session
	if !s.Cluster {
		return false
	}
	for _, name := range names[1:] {
		if s.addrOfSlot(b.slot(name)) != first.Addr {
			return true
		}
	}
	return false
}

// splitByPrimary adds each of names to more, with attempt a directed at the name's own primary.
func (b *Batch) splitByPrimary(a attempt, names []int, more followUps) {
	s := a.node.session
	for _, name := range names {
		a.node = s.node(s.addrOfSlot(b.slot(name)))
		more.add(a, name)
	}
}

// sendOn sends names in one pipeline on conn, and waits for the replicas if that is needed. It
// gives the names their results, but for those that it adds to more.
func (l *Link) sendOn(ctx context.Context, conn *Conn, b *Batch, a attempt, names []int, more followUps) {
	bySlot := a.node.session.Cluster || l.crossSlot.Load()
	calls := b.cut(make([][]int, 0, usualCalls), names, conn.Peer(), a.singly, bySlot)

	began := time.Now()
	withRole := b.mustAskRole(conn, names)
	results, wrote := b.exchange(ctx, conn, a, calls, withRole, make([]Result, 0, usualCalls))
	var unconfirmed error
	if wrote {
		unconfirmed = l.awaitReplicas(ctx, conn, time.Since(began))
	}
	b.doneWith(ctx, a.node, conn, results[len(results)-1].Err)

	for i, result := range results {
		result.Unconfirmed = unconfirmed
		b.settle(ctx, conn, a, calls[i], result, more)
	}
}

// doneWith closes conn if it is of no more use, and gives it back if it was taken for WAIT.
// lastErr is the error of the pipeline's last call.
func (b *Batch) doneWith(ctx context.Context, node *Node, conn *Conn, lastErr error) {
	forWait := b.Wrote != nil
	switch {
	case ctx.Err() != nil:
		// After a time-out a connection may only be slow. Calls go on using the shared one, so that
		// a release stays behind the acquire that it undoes.
		if forWait && conn.closesAtTimeout() {
			conn.Close()
		}
	case lastErr != nil && errorReply(lastErr) == "": // the connection has failed, and not just the call
		node.drop(conn)
	}
	if forWait {
		node.returnFromWait(conn)
	}
}

// settle gives the names of one call their result, or adds them to more if they are to be sent again.
func (b *Batch) settle(ctx context.Context, conn *Conn, a attempt, names []int, result Result, more followUps) {
	if result.Err != nil {
		next, again := a.next(ctx, conn, result.Err, len(names))
		if again {
			more.add(next, names...)
			return
		}
		noCopyRan := !a.resent && ranNothing(result.Err)
		result.Err = errs.WithUnsent(Classify(result.Err), noCopyRan)
	}
	b.deliver(names, result)
}
